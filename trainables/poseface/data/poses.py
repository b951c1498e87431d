"""Which faces count as frontal, and how the rest are binned. An unknown yaw is neither."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

FRONTAL_DEG = 5
BIN_DEG = 15


def degrees_of(labels: pa.Table, angle: str) -> NDArray[np.float64]:
    # Rounded, so that an angle converted from radians stays in its bin.
    return np.asarray(labels[angle].to_numpy(), np.float64).round(2)


def is_frontal(labels: pa.Table) -> NDArray[np.bool_]:
    return np.abs(degrees_of(labels, "yaw_deg")) <= FRONTAL_DEG


def is_turned(labels: pa.Table) -> NDArray[np.bool_]:
    return np.abs(degrees_of(labels, "yaw_deg")) > FRONTAL_DEG


def yaw_bins(labels: pa.Table) -> NDArray[np.int64]:
    """Each turned face's bin, named by its end as in Peng et al.: 30 is 15 < |yaw| <= 30."""
    return np.abs(signed_bins(labels, "yaw_deg")).astype(np.int64)


def signed_bins(labels: pa.Table, angle: str) -> NDArray[np.float64]:
    """Such bins to both sides of a frontal one, 0. An unknown angle's is NaN."""
    degrees = degrees_of(labels, angle)
    ends = np.sign(degrees) * np.ceil(np.abs(degrees) / BIN_DEG) * BIN_DEG
    return np.where(np.abs(degrees) <= FRONTAL_DEG, 0, ends)
