"""Draws a textured head at any pose."""

from dataclasses import replace

import numba
import numpy as np

from poseface.data.face import Image
from poseface.synthesis.morphable import Floats, Indices, Pose
from poseface.synthesis.rasteriser import cover
from poseface.synthesis.texture import TexturedHead

_EDGE_CM = 2.0
"""A pixel is on an edge if the depths of its neighbours differ by more than this."""
_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)
"""A plain number would have numba work in float64."""


def render_view(head: TexturedHead, pose: Pose) -> Image:
    """A crop of the photo's size."""
    side = len(head.photo)
    x, y, z = (side * each for each in pose.translation)
    points_px = replace(pose, translation=(x, y, z), scale=side * pose.scale).place(
        head.mesh.vertices
    )
    coverage = cover(points_px, head.mesh.triangles, (side, side), cull=True)
    colours = head.backdrop.copy()
    _paint(*coverage, head.attributes, head.light.shade(head.normals, pose), head.photo, colours)
    return _develop(colours, coverage.depth, _EDGE_CM * side * pose.scale)


@numba.njit(cache=True, nogil=True, fastmath={"contract"})
def _paint(
    corners: Indices,
    weights: Floats,
    depth: Floats,
    attributes: Floats,
    shade: Floats,
    photo: Floats,
    colours: Floats,
) -> None:
    side = len(photo)
    last = np.float32(side - 1.001)
    for row in range(side):
        for column in range(side):
            if depth[row, column] == -np.inf:
                continue
            x = y = -_HALF
            gain = red = green = blue = _ZERO
            for k in range(3):
                v, weight = corners[row, column, k], weights[row, column, k]
                x, y = x + weight * attributes[v, 0], y + weight * attributes[v, 1]
                weight *= shade[v]
                gain, red = gain + weight * attributes[v, 2], red + weight * attributes[v, 3]
                green, blue = green + weight * attributes[v, 4], blue + weight * attributes[v, 5]
            x, y = min(max(x, _ZERO), last), min(max(y, _ZERO), last)
            left, top = np.uint32(x), np.uint32(y)
            right, bottom = np.uint32(left + 1), np.uint32(top + 1)
            x, y = x - np.float32(left), y - np.float32(top)
            for k, rest in enumerate((red, green, blue)):
                above = (_ONE - x) * photo[top, left, k] + x * photo[top, right, k]
                below = (_ONE - x) * photo[bottom, left, k] + x * photo[bottom, right, k]
                colours[row, column, k] = gain * (above + y * (below - above)) + rest


@numba.njit(cache=True, nogil=True)
def _develop(colours: Floats, depth: Floats, edge_px: float) -> Image:
    """To bytes, with edges softened: one sample a pixel leaves stairs, which no camera does."""
    side = len(colours)
    image = np.empty((side, side, 3), np.uint8)
    values, levels = colours.reshape(-1), image.reshape(-1)
    for i in range(len(values)):
        levels[i] = _to_byte(values[i])
    for row in range(side):
        up, down = np.uint32(max(row - 1, 0)), np.uint32(min(row + 1, side - 1))
        for column in range(side):
            left, right = np.uint32(max(column - 1, 0)), np.uint32(min(column + 1, side - 1))
            a, b, c, d = depth[up, column], depth[down, column], depth[row, left], depth[row, right]
            if max(a, b, c, d) > min(a, b, c, d) + edge_px:
                for k in range(3):
                    around = colours[row, left, k] + colours[row, right, k]
                    around += colours[up, column, k] + colours[down, column, k]
                    image[row, column, k] = _to_byte((2 * colours[row, column, k] + around) / 6)
    return image


@numba.njit(cache=True, nogil=True)
def _to_byte(value: np.float32) -> np.int32:
    return np.int32(min(max(value + _HALF, _ZERO), np.float32(255)))
