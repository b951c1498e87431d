"""What a table's labels can teach. This module loads no torch, so planning stays quick."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from poseface.data.columns import LIST_LENGTHS

POSE_COLUMNS = ("yaw_deg", "pitch_deg", "roll_deg", "translation", "scale")


class Supervision(NamedTuple):
    pose: bool
    landmarks: bool


def supervision(labels: pa.Table) -> Supervision:
    """Which of equation 2's terms have a target that varies. The others are always zero."""

    def any_varies(columns: Iterable[str]) -> bool:
        return any(varies(components(labels, name)).any() for name in columns)

    return Supervision(any_varies(POSE_COLUMNS), any_varies(["landmarks"]))


def components(labels: pa.Table, column: str) -> NDArray[np.float32]:
    """[faces, components], with NaN for unknown."""
    values = np.full((len(labels), LIST_LENGTHS.get(column, 1)), np.nan, np.float32)
    known = labels[column].drop_null()
    known = pc.list_flatten(known) if column in LIST_LENGTHS else known
    values[np.asarray(labels[column].is_valid())] = known.to_numpy().reshape(-1, values.shape[1])
    return values


def varies(values: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Which components have two different known values."""
    most = np.fmax.reduce(values, initial=-np.inf)
    return np.asarray(most > np.fmin.reduce(values, initial=np.inf))
