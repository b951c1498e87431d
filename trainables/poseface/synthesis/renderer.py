"""Draws a textured head at any pose."""

import numba
import numpy as np

from poseface.data.face import Image
from poseface.synthesis.morphable import Floats, Pose
from poseface.synthesis.rasteriser import rasterise
from poseface.synthesis.texture import TexturedHead

_STEP_CM = 1.0
"""A change of depth between two pixels that makes them an edge."""


def render_view(head: TexturedHead, pose: Pose) -> Image:
    """A crop of the photo's size."""
    side = len(head.photo)
    attributes = _lit(head.attributes, head.light.shade(head.normals, pose))
    blank = np.zeros((side, side, attributes.shape[1]), np.float32)
    points_px = side * pose.place(head.mesh.vertices)
    raster = rasterise(points_px, head.mesh.triangles, attributes, blank, cull=True)
    colours = head.backdrop.copy()
    _paint(*raster, head.photo, colours)
    return _soften_edges(colours, raster.depth, _STEP_CM * side * pose.scale)


@numba.njit(cache=True, nogil=True)
def _lit(attributes: Floats, shade: Floats) -> Floats:
    lit = attributes.copy()
    for vertex in range(len(lit)):
        for k in range(2, 6):
            lit[vertex, k] *= shade[vertex]
    return lit


@numba.njit(cache=True, nogil=True)
def _paint(values: Floats, depth: Floats, photo: Floats, colours: Floats) -> None:
    side = len(photo)
    for row in range(side):
        for column in range(side):
            if depth[row, column] == -np.inf:
                continue
            x = min(max(values[row, column, 0] - 0.5, 0.0), side - 1.0)
            y = min(max(values[row, column, 1] - 0.5, 0.0), side - 1.0)
            left, top = min(int(x), side - 2), min(int(y), side - 2)
            x, y, share = x - left, y - top, values[row, column, 2]
            for k in range(3):
                above = (1 - x) * photo[top, left, k] + x * photo[top, left + 1, k]
                below = (1 - x) * photo[top + 1, left, k] + x * photo[top + 1, left + 1, k]
                seen = (1 - y) * above + y * below
                colours[row, column, k] = share * seen + values[row, column, 3 + k]


@numba.njit(cache=True, nogil=True)
def _soften_edges(colours: Floats, depth: Floats, step_px: float) -> Image:
    """One sample a pixel leaves stairs on an outline, which no camera does."""
    side = len(colours)
    image = np.empty((side, side, 3), np.uint8)
    for row in range(side):
        up, down = max(row - 1, 0), min(row + 1, side - 1)
        for column in range(side):
            left, right = max(column - 1, 0), min(column + 1, side - 1)
            around = depth[up, column], depth[down, column], depth[row, left], depth[row, right]
            on_edge = max(around) > min(around) + 2 * step_px
            for k in range(3):
                value = colours[row, column, k]
                if on_edge:
                    beside = colours[row, left, k] + colours[row, right, k]
                    value = (
                        2 * value + beside + colours[up, column, k] + colours[down, column, k]
                    ) / 6
                image[row, column, k] = min(max(value + 0.5, 0), 255)
    return image
