"""A z-buffer that draws any triangle mesh, with any values at its vertices."""

from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from poseface.synthesis.morphable import Floats, Indices

# Rounding must not let a pixel on a shared edge fall outside both triangles.
_EDGE_TOLERANCE = 1e-9


class Raster(NamedTuple):
    """What each pixel's centre sees."""

    values: NDArray[np.float32]
    """[height, width, C]."""
    depth: NDArray[np.float32]
    """The z of the nearest surface, [height, width]; minus infinity where there is none."""


def rasterise(
    points_px: Floats,
    triangles: Indices,
    attributes: Floats,
    background: Floats,
    *,
    cull: bool = False,
) -> Raster:
    """Interpolate `attributes` [V, C] over a mesh, on a copy of `background` [height, width, C].

    `points_px` is [V, 3]: x to the right, y down, and z towards the camera. The top left pixel's
    centre is (0.5, 0.5). `triangles` is [T, 3]. `cull` skips those that are clockwise in the image,
    which halves the work for a mesh whose inside is never seen.
    """
    # The compiled loop checks no index.
    count, channels = len(points_px), background.shape[2]
    if points_px.shape != (count, 3) or attributes.shape != (count, channels):
        raise ValueError(
            f"Expected points [V, 3] and attributes [V, {channels}], "
            f"got {list(points_px.shape)} and {list(attributes.shape)}."
        )
    if triangles.shape[1:] != (3,):
        raise ValueError(f"Expected triangles [T, 3], got {list(triangles.shape)}.")
    if triangles.size and not 0 <= triangles.min() <= triangles.max() < count:
        raise ValueError(f"Triangles must name vertices from 0 to {count - 1}.")
    if not np.isfinite(points_px).all():
        raise ValueError("Points must be finite.")

    raster = Raster(
        np.array(background, np.float32, order="C"),
        np.full(background.shape[:2], -np.inf, np.float32),
    )
    # Fixed types and layouts keep numba to one compilation, and unsigned indices spare it a check.
    columns = np.ascontiguousarray(points_px.T, np.float64)
    corners = np.ascontiguousarray(triangles, np.int32).view(np.uint32)
    owners, weights = _draw(columns, corners, cull, raster.depth)
    _interpolate(owners, weights, corners, np.ascontiguousarray(attributes, np.float32), *raster)
    return raster


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _draw(points: Floats, triangles: Indices, cull: bool, depth: Floats) -> tuple[Indices, Floats]:
    """Fills `depth`, and gives each pixel's triangle and the weights of its last two corners."""
    x, y, z = points[0], points[1], points[2]
    height, width = depth.shape
    owners, weights = np.empty((height, width), np.uint32), np.empty((height, width, 2), np.float32)
    (lefts, rights), (tops, bottoms) = _pixel_edges(x, width), _pixel_edges(y, height)

    # Most triangles of a fine mesh hold no pixel's centre. Which ones is past a processor's
    # guessing, so they are sifted out without a branch.
    drawn, count = np.empty(len(triangles), np.uint32), 0
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        double_area = (x[b] - x[a]) * (y[c] - y[a]) - (x[c] - x[a]) * (y[b] - y[a])
        wide = min(lefts[a], lefts[b], lefts[c]) < max(rights[a], rights[b], rights[c])
        high = min(tops[a], tops[b], tops[c]) < max(bottoms[a], bottoms[b], bottoms[c])
        drawn[count] = t
        count += wide & high & ((double_area < 0) | ((double_area > 0) & (not cull)))

    for t in drawn[:count]:
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        ax, ay, az, bz, cz = x[a], y[a], z[a], z[b], z[c]
        bx, by, cx, cy = x[b] - ax, y[b] - ay, x[c] - ax, y[c] - ay
        per_area = 1 / (bx * cy - cx * by)
        left, right = min(lefts[a], lefts[b], lefts[c]), max(rights[a], rights[b], rights[c])
        top, bottom = min(tops[a], tops[b], tops[c]), max(bottoms[a], bottoms[b], bottoms[c])
        for row in range(top, bottom):
            for column in range(left, right):
                dx, dy = column + 0.5 - ax, row + 0.5 - ay
                wb, wc = (dx * cy - cx * dy) * per_area, (bx * dy - dx * by) * per_area
                wa = 1 - wb - wc
                here = wa * az + wb * bz + wc * cz
                if (min(wa, wb, wc) >= -_EDGE_TOLERANCE) & (here > depth[row, column]):
                    depth[row, column], owners[row, column] = here, t
                    weights[row, column, 0], weights[row, column, 1] = wb, wc
    return owners, weights


@numba.njit(cache=True, nogil=True)
def _pixel_edges(places: Floats, size: int) -> tuple[Indices, Indices]:
    """Along one axis: the first pixel with its centre at or past each place, and past it."""
    starts, stops = np.empty(len(places), np.uint32), np.empty(len(places), np.uint32)
    for v in range(len(places)):
        starts[v] = np.ceil(min(max(places[v] - 0.5, 0.0), size))
        stops[v] = np.floor(min(max(places[v] + 0.5, 0.0), size))
    return starts, stops


@numba.njit(cache=True, nogil=True)
def _interpolate(
    owners: Indices,
    weights: Floats,
    triangles: Indices,
    attributes: Floats,
    values: Floats,
    depth: Floats,
) -> None:
    height, width, channels = values.shape
    for row in range(height):
        for column in range(width):
            if depth[row, column] > -np.inf:
                t, wb, wc = owners[row, column], weights[row, column, 0], weights[row, column, 1]
                a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
                for k in range(channels):
                    first = attributes[a, k]
                    change = wb * (attributes[b, k] - first) + wc * (attributes[c, k] - first)
                    values[row, column, k] = first + change
