"""Every protocol that some faces can support, from their embeddings."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from poseface.data.pair_lists import Pair
from poseface.errors import DivergedError
from poseface.evaluation.evidence import Evidence
from poseface.evaluation.lineup import Captures
from poseface.evaluation.protocol_settings import ProtocolSettings
from poseface.evaluation.verification import require_paired_faces

PROTOCOLS = (
    "poseface.evaluation.frontal_galleries:frontal_galleries",
    "poseface.evaluation.continuous_bins:continuous_bins",
    "poseface.evaluation.verification:verification",
    "poseface.evaluation.yaw_probe:yaw_probe",
    "poseface.evaluation.user_metrics:user_metrics",
)
"""Functions of `Evidence`. Each gives its own keys, or none where the data cannot support it."""


def measure(
    labels: pa.Table,
    views: NDArray[np.float32],
    pairs: Sequence[Pair],
    captures: Captures,
    settings: ProtocolSettings,
    seed: int,
    *,
    leave_out_pairs: bool = False,
) -> dict[str, Any]:
    """The protocols' figures, as JSON.

    `views` is [views, faces, features]: the faces as they are, then perhaps mirrored, then perhaps
    from afar. A pair with a face that is not among the labels is refused, or with
    `leave_out_pairs` is left out and counted.
    """
    if views.ndim != 3 or not 1 <= len(views) <= 3 or views.shape[1] != len(labels):
        raise ValueError(f"views must be [1 to 3, {len(labels)}, features], not {views.shape}")
    if not np.isfinite(views).all():
        raise DivergedError("the embeddings are not finite")
    if not leave_out_pairs:
        require_paired_faces(pairs, labels)
    evidence = Evidence(labels, np.asarray(views, np.float32), pairs, captures, settings, seed)
    found = (resolve_name(protocol)(evidence) for protocol in PROTOCOLS)
    return {key: value for each in found for key, value in each.items()}
