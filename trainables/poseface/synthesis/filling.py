"""Spreads the values that are trusted over the pixels or vertices that have none."""

from functools import lru_cache

import numpy as np
from scipy.ndimage import gaussian_filter1d, map_coordinates

from poseface.synthesis.morphable import Floats

_CELL_CM = 0.75


def fill_grid(values: Floats, trust: Floats, reaches: tuple[float, ...]) -> Floats:
    """A grid of [..., 3] values from its trusted cells: the far, then the near."""
    weighted = np.concatenate([values * trust[..., None], trust[..., None]], -1, dtype=np.float32)
    total = weighted.reshape(-1, 4).sum(0)
    filled = total[:3] / total[3]
    for reach in reaches:
        near = _blurred(weighted, reach)
        doubt = 0.03 * near[..., 3].max()
        filled = (near[..., :3] + doubt * filled) / (near[..., 3:] + doubt)
    return np.asarray(filled, np.float32)


def fill_vertices(
    vertices: Floats, values: Floats, trust: Floats, reaches_cm: tuple[float, ...]
) -> Floats:
    """Each vertex's mean of the trusted [V, 3] values that lie near it in space."""
    places = (vertices - vertices.min(0)) / _CELL_CM
    cells = tuple(places.round().astype(int).T)
    shape = tuple(int(axis.max()) + 1 for axis in cells)
    flat, trust = np.ravel_multi_index(cells, shape), trust + 1e-9
    sums = [np.bincount(flat, trust * each, np.prod(shape)) for each in (*values.T, 1)]
    grid = np.stack(sums, -1).reshape(*shape, 4)
    # A cell counts once however many vertices it has, or dense eyes and ears would tint the rest.
    means = grid[..., :3] / np.maximum(grid[..., 3:], 1e-12)
    reaches = tuple(reach_cm / _CELL_CM for reach_cm in reaches_cm)
    return sample(fill_grid(means, np.minimum(grid[..., 3], 1), reaches), places)


def sample(grid: Floats, places: Floats) -> Floats:
    """A grid of [..., C] values, read linearly at [V, axes] places."""
    read = [map_coordinates(c, places.T, order=1, mode="nearest") for c in np.moveaxis(grid, -1, 0)]
    return np.column_stack(read)


def _blurred(grid: Floats, reach: float) -> Floats:
    """Along all axes but the last. On so small a grid, a matrix is quicker than a filter."""
    for axis, size in enumerate(grid.shape[:-1]):
        columns = grid.reshape(*grid.shape[: axis + 1], -1)
        grid = (_gaussian(size, reach) @ columns).reshape(grid.shape)
    return grid


@lru_cache(256)
def _gaussian(size: int, reach: float) -> Floats:
    return gaussian_filter1d(np.eye(size, dtype=np.float32), reach, axis=0, truncate=3)
