"""Spreads the values that are trusted over the pixels or vertices that have none."""

from functools import lru_cache

import numpy as np
from scipy.ndimage import gaussian_filter1d, map_coordinates

from poseface.synthesis.morphable import Floats

_CELL_CM = 0.75


def fill_grid(values: Floats, trust: Floats, reaches: tuple[float, ...]) -> Floats:
    """A grid of [..., 3] values from its trusted cells: the far, then the near."""
    return np.stack([*_filled(np.moveaxis(values, -1, 0), trust, reaches)], -1)


def fill_vertices(
    vertices: Floats, values: Floats, trust: Floats, reaches_cm: tuple[float, ...]
) -> Floats:
    """Each vertex's mean of the trusted [V, 3] values that lie near it in space."""
    places = np.ascontiguousarray(vertices.T) / _CELL_CM
    places -= places.min(1, keepdims=True)
    cells = places.round().astype(int)
    shape = tuple(cells.max(1) + 1)
    flat, trust = np.ravel_multi_index(tuple(cells), shape), trust + 1e-9
    sums = [np.bincount(flat, trust * each, np.prod(shape)) for each in (*values.T, 1)]
    grid = np.array(sums, np.float32).reshape(4, *shape)
    # A cell counts once however many vertices it has, or dense eyes and ears would tint the rest.
    means = grid[:3] / np.maximum(grid[3], 1e-12)
    reaches = tuple(reach_cm / _CELL_CM for reach_cm in reaches_cm)
    return _read(_filled(means, np.minimum(grid[3], 1), reaches), places)


def sample(grid: Floats, places: Floats) -> Floats:
    """A grid of [..., C] values, read linearly at [V, axes] places."""
    return _read(np.moveaxis(grid, -1, 0), places.T)


def _read(planes: Floats, places: Floats) -> Floats:
    return np.column_stack([map_coordinates(c, places, order=1, mode="nearest") for c in planes])


def _filled(planes: Floats, trust: Floats, reaches: tuple[float, ...]) -> Floats:
    """Channels come first here, since numpy is several times quicker along a long last axis."""
    weighted = np.concatenate([planes * trust, trust[None]], dtype=np.float32)
    total = weighted.sum(tuple(range(1, weighted.ndim)), keepdims=True)
    filled: Floats = total[:3] / total[3]
    for reach in reaches:
        near = _blurred(weighted, reach)
        doubt = 0.03 * near[3].max()
        filled = (near[:3] + doubt * filled) / (near[3] + doubt)
    return filled


def _blurred(planes: Floats, reach: float) -> Floats:
    """Along all axes but the first. On so small a grid, a matrix is quicker than a filter."""
    *inner, last = (shape := planes.shape)[1:]
    for axis, size in enumerate(inner, 1):
        planes = _gaussian(size, reach) @ planes.reshape(*shape[: axis + 1], -1)
    return np.reshape(planes.reshape(-1, last) @ _gaussian(last, reach).T, shape)


@lru_cache(256)
def _gaussian(size: int, reach: float) -> Floats:
    return gaussian_filter1d(np.eye(size, dtype=np.float32), reach, axis=0, truncate=3)
