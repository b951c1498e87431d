"""Which faces count as frontal, and how the rest are binned. An unknown yaw is neither."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

FRONTAL_DEG = 5
BIN_DEG = 15


def _abs_yaw(labels: pa.Table) -> NDArray[np.float64]:
    # Rounded, so that an angle converted from radians stays in its bin.
    return np.abs(np.asarray(labels["yaw_deg"].to_numpy(), np.float64)).round(2)


def is_frontal(labels: pa.Table) -> NDArray[np.bool_]:
    return _abs_yaw(labels) <= FRONTAL_DEG


def is_turned(labels: pa.Table) -> NDArray[np.bool_]:
    return _abs_yaw(labels) > FRONTAL_DEG


def yaw_bins(labels: pa.Table) -> NDArray[np.int64]:
    """Each turned face's bin, named by its end as in Peng et al.: 30 is 15 < |yaw| <= 30."""
    return np.asarray(np.ceil(_abs_yaw(labels) / BIN_DEG) * BIN_DEG, np.int64)
