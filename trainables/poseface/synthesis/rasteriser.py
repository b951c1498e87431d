"""A z-buffer that draws any triangle mesh, with any values at its vertices.

Most triangles of a head cover a pixel or two, or none, in no order that a processor can guess. So
the compiled loops choose by arithmetic and not by branching, which is more than twice as quick.
Their indices are unsigned, which spares numba a check of each.
"""

from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from poseface.synthesis.morphable import Floats, Indices

# Rounding must not let a pixel on a shared edge fall outside both triangles.
_EDGE_TOLERANCE = 1e-9
_DEPTH_LEVELS = 2**30
_LOW_HALF = 2**32 - 1


class Coverage(NamedTuple):
    """Which triangle each pixel's centre sees. Where there is none, only `depth` is set."""

    corners: NDArray[np.uint32]
    """Its vertices, [height, width, 3]."""
    weights: NDArray[np.float32]
    """Theirs, [height, width, 3]."""
    depth: NDArray[np.float32]
    """The z of the nearest surface, [height, width]; minus infinity where there is none."""


class Raster(NamedTuple):
    """What each pixel's centre sees."""

    values: NDArray[np.float32]
    """[height, width, C]."""
    depth: NDArray[np.float32]


def cover(
    points_px: Floats, triangles: Indices, size: tuple[int, int], *, cull: bool = False
) -> Coverage:
    """Draw a mesh on an image of this height and width.

    `points_px` is [V, 3]: x to the right, y down, and z towards the camera. The top left pixel's
    centre is (0.5, 0.5). `triangles` is [T, 3]. `cull` skips those that are clockwise in the image,
    which halves the work for a mesh whose inside is never seen.
    """
    # The compiled loops check no index.
    if points_px.shape[1:] != (3,) or triangles.shape[1:] != (3,):
        raise ValueError(
            "Expected points [V, 3] and triangles [T, 3], "
            f"got {list(points_px.shape)} and {list(triangles.shape)}."
        )
    # Read as unsigned, a negative number is a large one.
    if triangles.size and triangles.view(f"u{triangles.itemsize}").max() >= len(points_px):
        raise ValueError(f"Triangles must name vertices from 0 to {len(points_px) - 1}.")
    if not np.isfinite(points_px).all():
        raise ValueError("Points must be finite.")

    # Fixed types and layouts keep numba to one compilation.
    x, y, z = np.ascontiguousarray(points_px.T, np.float64)
    triangles = np.ascontiguousarray(triangles, np.int32).view(np.uint32)
    across, down = _half_pixels(x, size[1]), _half_pixels(y, size[0])
    drawn = _sift(x, y, across, down, triangles, cull)
    farthest, nearest = (z.min(), z.max()) if len(z) else (0, 0)
    levels = 1 + (z - farthest) * (_DEPTH_LEVELS / max(nearest - farthest, 1e-9))
    keys = _contend(x, y, levels, across, down, drawn, *size)
    return Coverage(*_resolve(keys, drawn, x, y, z))


def rasterise(
    points_px: Floats,
    triangles: Indices,
    attributes: Floats,
    background: Floats,
    *,
    cull: bool = False,
) -> Raster:
    """Interpolate `attributes` [V, C] over a mesh, on a copy of `background` [height, width, C]."""
    height, width, channels = background.shape
    if attributes.shape != (len(points_px), channels):
        raise ValueError(f"Expected attributes [V, {channels}], got {list(attributes.shape)}.")
    coverage = cover(points_px, triangles, (height, width), cull=cull)
    values = np.array(background, np.float32, order="C")
    _interpolate(*coverage, np.ascontiguousarray(attributes, np.float32), values)
    return Raster(values, coverage.depth)


@numba.njit(cache=True, nogil=True)
def _half_pixels(places: Floats, size: int) -> Indices:
    """Along one axis: 2n for a place just before the centre of pixel n, and 2n + 1 on it."""
    halves = np.empty(len(places), np.int32)
    for v in range(len(places)):
        place = min(max(places[v], 0.0), size)
        halves[v] = np.ceil(place - 0.5) + np.floor(place + 0.5)
    return halves


@numba.njit(cache=True, nogil=True)
def _sift(
    x: Floats, y: Floats, across: Indices, down: Indices, triangles: Indices, cull: bool
) -> Indices:
    """The [N, 3] triangles that may hold a pixel's centre."""
    cells = np.empty(len(x), np.int64)
    for v in range(len(x)):
        cells[v] = (np.int64(down[v]) << 32) | across[v]
    spanning, count = np.empty(len(triangles), np.uint32), np.uint64(0)
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        apart = (cells[a] ^ cells[b]) | (cells[a] ^ cells[c])
        spanning[count] = t
        count += np.uint64(min(apart & _LOW_HALF, apart >> 32) > 0)
    spanning = spanning[:count]
    drawn, count = np.empty((len(spanning), 3), np.uint32), np.uint64(0)
    for kept in spanning:
        a, b, c = triangles[kept, 0], triangles[kept, 1], triangles[kept, 2]
        double_area = (x[b] - x[a]) * (y[c] - y[a]) - (x[c] - x[a]) * (y[b] - y[a])
        drawn[count, 0], drawn[count, 1], drawn[count, 2] = a, b, c
        count += np.uint64((double_area < 0) | ((double_area > 0) & (not cull)))
    return drawn[:count]


@numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
def _contend(
    x: Floats,
    y: Floats,
    levels: Floats,
    across: Indices,
    down: Indices,
    drawn: Indices,
    height: int,
    width: int,
) -> Indices:
    """Each pixel's greatest key: a depth in its high half, and a triangle in its low half."""
    keys = np.zeros(height * width, np.int64)
    for t in range(len(drawn)):
        a, b, c = drawn[t, 0], drawn[t, 1], drawn[t, 2]
        bx, by, cx, cy = x[b] - x[a], y[b] - y[a], x[c] - x[a], y[c] - y[a]
        per_area = 1 / (bx * cy - cx * by)
        bx, by, cx, cy = bx * per_area, by * per_area, cx * per_area, cy * per_area
        ax, ay = x[a] - 0.5, y[a] - 0.5
        az, bz, cz = levels[a], levels[b] - levels[a], levels[c] - levels[a]
        left, row = min(across[a], across[b], across[c]) >> 1, min(down[a], down[b], down[c]) >> 1
        right = (max(across[a], across[b], across[c]) + 1) >> 1
        bottom = (max(down[a], down[b], down[c]) + 1) >> 1
        column = left
        for _ in range((right - left) * (bottom - row)):
            dx, dy = column - ax, row - ay
            wb, wc = dx * cy - cx * dy, bx * dy - dx * by
            inside = (min(wb, wc) >= -_EDGE_TOLERANCE) & (wb + wc <= 1 + _EDGE_TOLERANCE)
            key = (np.int64(az + wb * bz + wc * cz) << 32) | t
            pixel = np.uint64(row * width + column)
            keys[pixel] = max(keys[pixel], key * inside)
            wraps = column + 1 == right
            row, column = row + wraps, column + 1 - wraps * (right - left)
    return keys.reshape(height, width)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _resolve(
    keys: Indices, drawn: Indices, x: Floats, y: Floats, z: Floats
) -> tuple[NDArray[np.uint32], NDArray[np.float32], NDArray[np.float32]]:
    height, width = keys.shape
    corners = np.empty((height, width, 3), np.uint32)
    weights = np.empty((height, width, 3), np.float32)
    depth = np.full((height, width), -np.inf, np.float32)
    for row in range(height):
        for column in range(width):
            if keys[row, column] > 0:
                t = np.uint64(keys[row, column] & _LOW_HALF)
                a, b, c = drawn[t, 0], drawn[t, 1], drawn[t, 2]
                bx, by, cx, cy = x[b] - x[a], y[b] - y[a], x[c] - x[a], y[c] - y[a]
                dx, dy, per_area = column + 0.5 - x[a], row + 0.5 - y[a], 1 / (bx * cy - cx * by)
                wb, wc = (dx * cy - cx * dy) * per_area, (bx * dy - dx * by) * per_area
                wa = 1 - wb - wc
                corners[row, column, 0], weights[row, column, 0] = a, wa
                corners[row, column, 1], weights[row, column, 1] = b, wb
                corners[row, column, 2], weights[row, column, 2] = c, wc
                depth[row, column] = wa * z[a] + wb * z[b] + wc * z[c]
    return corners, weights, depth


@numba.njit(cache=True, nogil=True)
def _interpolate(
    corners: Indices, weights: Floats, depth: Floats, attributes: Floats, values: Floats
) -> None:
    height, width, channels = values.shape
    for row in range(height):
        for column in range(width):
            if depth[row, column] > -np.inf:
                for channel in range(channels):
                    value = 0.0
                    for k in range(3):
                        value += (
                            weights[row, column, k] * attributes[corners[row, column, k], channel]
                        )
                    values[row, column, channel] = value
