"""Mirrors and shifts a whole batch on its device, and its pose and landmark labels with it.

Geometry is [faces, 143]: yaw, pitch, roll, x, y, z and scale, then 68 landmarks as x, y. NaN is
unknown.
"""

from functools import cache

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from poseface.training.supervision import POSE_COLUMNS, components, varies

POSE, LANDMARKS = 7, 136

# In iBUG's order, the landmark that takes each one's place in a mirror.
_MIRRORED_LANDMARKS = [
    *range(16, -1, -1),  # jaw
    *range(26, 16, -1),  # brows
    *range(27, 31),  # bridge
    *range(35, 30, -1),  # nostrils
    *(45, 44, 43, 42, 47, 46, 39, 38, 37, 36, 41, 40),  # eyes
    *(*range(54, 47, -1), *range(59, 54, -1)),  # outer lips
    *(*range(64, 59, -1), *range(67, 64, -1)),  # inner lips
]
_MIRRORED = [*range(POSE), *(POSE + 2 * i + axis for i in _MIRRORED_LANDMARKS for axis in (0, 1))]
_YAW_AND_ROLL = [0, 2]
_X = [3, *range(POSE, POSE + LANDMARKS, 2)]
_Y = [4, *range(POSE + 1, POSE + LANDMARKS, 2)]


def geometry_of(labels: pa.Table) -> Tensor:
    columns = [components(labels, name) for name in (*POSE_COLUMNS, "landmarks")]
    return torch.from_numpy(np.hstack(columns))


def move_pixels(pixels: Tensor, mirror: Tensor, shift_px: Tensor) -> Tensor:
    """Mirror [batch, side, side, 3] where asked, then shift by [batch, 2] right and down."""
    count, side = pixels.shape[:2]
    steps = torch.arange(side, device=pixels.device)
    columns, rows = (steps - shift_px[:, :, None]).clamp(0, side - 1).unbind(1)
    columns = torch.where(mirror[:, None], side - 1 - columns, columns)
    sources = (rows[:, :, None] * side + columns[:, None, :]).view(count, -1, 1)
    return pixels.flatten(1, 2).gather(1, sources.expand(-1, -1, 3)).view_as(pixels)


def move_geometry(geometry: Tensor, mirror: Tensor, shift: Tensor) -> Tensor:
    """The labels after `move_pixels`, with `shift` as a fraction of the side."""
    order, sign, is_x, is_y = _columns(geometry.device)
    moved = torch.where(mirror[:, None], is_x + sign * geometry[:, order], geometry)
    return moved + is_x * shift[:, :1] + is_y * shift[:, 1:]


@cache
def _columns(device: torch.device) -> tuple[Tensor, ...]:
    """Kept on the device, because indexing with a list makes the host wait for a GPU."""
    turns, is_x, is_y = (np.isin(range(POSE + LANDMARKS), c) for c in (_YAW_AND_ROLL, _X, _Y))
    columns = _MIRRORED, np.where(turns | is_x, -1, 1), is_x, is_y
    return tuple(torch.as_tensor(column, device=device) for column in columns)


def normalisation(geometry: Tensor, augmented: Tensor) -> tuple[Tensor, Tensor]:
    """Each component's mean and deviation as training will see it.

    The deviation is NaN for a component that is unknown or the same in every label, which masks it:
    such a label teaches nothing.
    """
    mean = augmented.nanmean(0)
    deviation = (augmented - mean).square().nanmean(0).sqrt()
    varying = torch.as_tensor(varies(geometry.cpu().numpy()), device=geometry.device)
    return mean, deviation.where(varying, torch.nan)
