"""Which faces count as frontal, and how the rest are binned. An unknown yaw is neither."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

FRONTAL_DEG = 5
BIN_DEG = 15
UNKNOWN_BIN = 999
"""Of a marked probe without a yaw. It comes after every angle."""
UNKNOWN = "unknown"
_ESTIMATES = {15: 0, 60: 45, 180: 90}
"""An estimated |yaw| up to each of these angles counts as frontal, half-profile or profile."""
YAWS_ARE_ESTIMATES = (
    "The yaws are estimates, so they are grouped coarsely: up to 15° counts as frontal, up to 60° "
    "as 45°, and the rest as 90°."
)


def measured_degrees(labels: pa.Table, angle: str) -> NDArray[np.float64]:
    # Rounded, so that an angle converted from radians stays in its bin.
    return np.asarray(labels[angle].to_numpy(), np.float64).round(2)


def degrees_of(labels: pa.Table, angle: str) -> NDArray[np.float64]:
    """The angle that places a face in a gallery, a bin or a pose set.

    An estimated yaw is off by about 10°, which would scatter one pose over three 15° bins, and
    leave a third of frontal photos out of a gallery. So it counts as one of five poses.
    """
    degrees = measured_degrees(labels, angle)
    if angle != "yaw_deg" or not has_estimates(labels):
        return degrees
    nominal = np.select([np.abs(degrees) <= end for end in _ESTIMATES], [*_ESTIMATES.values()])
    estimated = np.array(labels["pose_estimated"].fill_null(False), bool)
    return np.where(estimated, np.sign(degrees) * nominal + 0.0, degrees)


def has_estimates(labels: pa.Table) -> bool:
    return "pose_estimated" in labels.column_names and bool(
        pc.any(labels["pose_estimated"]).as_py()
    )


def pose_labels(labels: pa.Table, *others: str) -> pa.Table:
    """Only the columns that give a face its pose, and these. Filtering them all is slow."""
    wanted = ("yaw_deg", "pitch_deg", "pose_estimated", *others)
    return labels.select([name for name in wanted if name in labels.column_names])


def is_frontal(labels: pa.Table) -> NDArray[np.bool_]:
    return np.abs(degrees_of(labels, "yaw_deg")) <= FRONTAL_DEG


def is_turned(labels: pa.Table) -> NDArray[np.bool_]:
    return np.abs(degrees_of(labels, "yaw_deg")) > FRONTAL_DEG


def yaw_bins(labels: pa.Table) -> NDArray[np.int64]:
    """Each face's bin, named by its end as in Peng et al.: 30 is 15 < |yaw| <= 30."""
    return np.nan_to_num(np.abs(signed_bins(labels, "yaw_deg")), nan=UNKNOWN_BIN).astype(np.int64)


def bin_name(end: int) -> str:
    """Its key in the results."""
    return UNKNOWN if end == UNKNOWN_BIN else str(end)


def bin_end(name: str) -> int:
    return UNKNOWN_BIN if name == UNKNOWN else int(name)


def bin_title(name: str) -> str:
    return name if name == UNKNOWN else f"{name}°"


def signed_bins(labels: pa.Table, angle: str) -> NDArray[np.float64]:
    """Such bins to both sides of a frontal one, 0. An unknown angle's is NaN."""
    degrees = degrees_of(labels, angle)
    ends = np.sign(degrees) * np.ceil(np.abs(degrees) / BIN_DEG) * BIN_DEG
    return np.where(np.abs(degrees) <= FRONTAL_DEG, 0, ends)
