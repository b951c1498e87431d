"""Every protocol that some faces can support, from their embeddings."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from poseface.data.pair_lists import Pair
from poseface.errors import DivergedError
from poseface.evaluation.continuous_bins import continuous_bins
from poseface.evaluation.drawn_galleries import drawn_galleries
from poseface.evaluation.evidence import Evidence
from poseface.evaluation.identification import whole_gallery
from poseface.evaluation.lineup import Captures
from poseface.evaluation.protocol_settings import ProtocolSettings
from poseface.evaluation.user_metrics import user_metrics
from poseface.evaluation.verification import require_paired_faces, verification
from poseface.evaluation.yaw_probe import yaw_probe

PROTOCOLS: tuple[Callable[[Evidence], dict[str, Any]], ...] = (
    whole_gallery,
    drawn_galleries,
    continuous_bins,
    verification,
    yaw_probe,
    user_metrics,
)
"""Each gives its own keys of the result, or none where the data cannot support it."""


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
    return {key: value for protocol in PROTOCOLS for key, value in protocol(evidence).items()}
