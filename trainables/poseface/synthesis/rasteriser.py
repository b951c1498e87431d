"""A z-buffer that draws any triangle mesh, with any values at its vertices."""

import math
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
    # Fixed types and layouts keep numba to one compilation.
    _draw(
        np.ascontiguousarray(points_px, np.float64),
        np.ascontiguousarray(triangles, np.int32),
        np.ascontiguousarray(attributes, np.float32),
        cull,
        *raster,
    )
    return raster


@numba.njit(cache=True, nogil=True)
def _draw(
    points: Floats,
    triangles: Indices,
    attributes: Floats,
    cull: bool,
    values: Floats,
    depth: Floats,
) -> None:
    height, width, channels = values.shape
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        ax, bx, cx = points[a, 0], points[b, 0], points[c, 0]
        ay, by, cy = points[a, 1], points[b, 1], points[c, 1]
        double_area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if double_area == 0 or (cull and double_area > 0):
            continue
        left, right = _span(ax, bx, cx, width)
        top, bottom = _span(ay, by, cy, height)
        per_area = 1 / double_area
        for row in range(top, bottom):
            for column in range(left, right):
                dx, dy = column + 0.5 - ax, row + 0.5 - ay
                wb = (dx * (cy - ay) - (cx - ax) * dy) * per_area
                wc = ((bx - ax) * dy - dx * (by - ay)) * per_area
                wa = 1 - wb - wc
                if min(wa, wb, wc) < -_EDGE_TOLERANCE:
                    continue
                z = wa * points[a, 2] + wb * points[b, 2] + wc * points[c, 2]
                if z > depth[row, column]:
                    depth[row, column] = z
                    for k in range(channels):
                        values[row, column, k] = (
                            wa * attributes[a, k] + wb * attributes[b, k] + wc * attributes[c, k]
                        )


@numba.njit(cache=True, nogil=True)
def _span(a: float, b: float, c: float, size: int) -> tuple[int, int]:
    """The range of pixels along one axis whose centres lie between the corners."""
    start, stop = min(a, b, c) - 0.5, max(a, b, c) + 0.5
    return math.ceil(min(max(start, 0.0), size)), math.floor(min(max(stop, 0.0), size))
