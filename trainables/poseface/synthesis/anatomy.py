"""The mean head, sculpted from tables: a skull with the face in relief, a neck and two ears.

Lengths are centimetres from a point between the ears. The head is symmetric, so the tables give
only the side with x > 0.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.interpolate import CubicSpline, PchipInterpolator

from poseface.synthesis.mesh import Mesh, blob, grid_mesh, join, ramp
from poseface.synthesis.morphable import Floats, Indices

EYE_X, EYE_Y = 3.15, 3.5
BROW_Y = 5.2
MOUTH_Y = -3.5

# fmt: off
# Level slices from the top down. Roundness is a superellipse's exponent; rows is how many rings
# of vertices lie between a slice and the one above it.
_SKULL_SLICES = np.array([
    # y    half-width  front  back  roundness  rows
    (13.6,    0.0,     -0.8,  -0.8,    2.0,     0),
    (13.1,    2.9,      2.9,  -4.3,    2.0,     3),
    (11.6,    5.3,      6.1,  -7.2,    2.1,     4),
    ( 9.0,    6.9,      8.2,  -9.0,    2.2,    10),
    ( 6.5,    7.3,      8.9,  -9.6,    2.35,   10),
    ( 3.5,    7.2,      9.0,  -9.4,    2.45,   23),
    ( 0.5,    7.0,      9.1,  -8.2,    2.35,   16),
    (-2.0,    6.5,      9.3,  -5.8,    2.15,   15),
    (-4.5,    5.8,      9.1,  -2.4,    2.0,    22),
    (-6.3,    4.6,      8.8,  -0.2,    2.0,     7),
    (-7.6,    3.0,      8.5,   2.2,    2.0,     5),
    (-8.2,    1.6,      7.6,   4.0,    2.0,     3),
    (-8.35,   0.0,      6.0,   6.0,    2.0,     2),
])
_NECK_SLICES = np.array([
    (  2.0,   5.6,      3.0,  -8.2,    2.0,     0),
    ( -3.0,   5.3,      4.4,  -6.7,    2.0,     7),
    ( -7.0,   5.0,      4.2,  -6.5,    2.0,     6),
    (-10.0,   5.3,      3.2,  -7.4,    2.0,     4),
    (-13.0,   7.5,      3.0,  -9.0,    2.0,     3),
    (-22.0,  14.0,      6.0, -12.0,    2.0,     3),
])
_NOSE_SLICES = np.array([
    # y    height  half-width
    ( 5.0,  0.0,   0.8),
    ( 3.8,  0.2,   0.7),
    ( 2.2,  1.0,   0.8),
    ( 0.8,  1.9,   1.0),
    (-0.1,  2.35,  1.15),
    (-0.7,  2.0,   1.2),
    (-1.2,  0.6,   1.2),
    (-1.7,  0.0,   1.2),
])
_RELIEF = {
    #               centre             radii         height
    "brow ridge":  ((2.8, BROW_Y),     (2.6, 0.9),    0.35),
    "eye socket":  ((2.7, EYE_Y),      (1.9, 1.3),   -1.0),
    "eyeball":     ((EYE_X, EYE_Y),    (1.2, 0.75),   0.55),
    "cheekbone":   ((4.4, 0.8),        (1.8, 1.6),    0.45),
    "nostril":     ((1.4, -0.55),      (0.5, 0.6),    0.75),
    "muzzle":      ((0.0, -3.0),       (2.4, 1.7),    0.35),
    "upper lip":   ((0.0, -3.0),       (1.9, 0.42),   0.45),
    "lip line":    ((0.0, MOUTH_Y),    (1.9, 0.2),   -0.2),
    "lower lip":   ((0.0, -4.05),      (1.7, 0.45),   0.55),
    "chin crease": ((0.0, -5.1),       (1.8, 0.5),   -0.15),
    "chin":        ((0.0, -6.8),       (1.9, 1.0),    0.55),
}
# Rings from the ear's hollow, over its rim and back into the skull.
_EAR_RINGS = np.array([
    # radius  lift
    (0.0,    -0.1),
    (0.3,    -0.1),
    (0.5,     0.35),
    (0.7,     0.15),
    (0.87,    0.5),
    (1.0,     0.3),
    (0.92,   -0.1),
    (0.55,   -2.2),
])
_EAR_CENTRE = (7.5, 1.7, -0.7)
_EAR_HALF_HEIGHT, _EAR_HALF_WIDTH = 2.9, 1.6
_EAR_FLARE, _EAR_LEAN = 0.45, 0.2

# The iBUG points, numbered from 0, on the midline and on the side with x > 0. Points on the front
# of the face need no z.
_LANDMARKS: dict[int, tuple[float, ...]] = {
    8: (0, -8.0, 8.2), 9: (1.8, -7.8, 7.4), 10: (3.3, -7.0, 6.0), 11: (4.6, -5.9, 4.8),
    12: (5.6, -4.5, 3.8), 13: (6.3, -2.7, 3.0), 14: (6.7, -0.8, 2.4), 15: (7.0, 1.1, 2.0),
    16: (7.1, 3.0, 1.8),
    22: (1.2, 5.05), 23: (2.3, 5.3), 24: (3.4, 5.4), 25: (4.5, 5.3), 26: (5.4, 4.9),
    27: (0, 3.7), 28: (0, 2.4), 29: (0, 1.15), 30: (0, -0.1),
    33: (0, -1.25), 34: (0.7, -1.15), 35: (1.4, -0.95),
    42: (1.75, 3.5), 43: (2.65, 4.0), 44: (3.65, 4.0), 45: (4.55, 3.5), 46: (3.65, 3.1),
    47: (2.65, 3.1),
    51: (0, -2.85), 52: (0.7, -2.8), 53: (1.6, -3.05), 54: (2.5, -3.5), 55: (1.7, -4.1),
    56: (0.8, -4.4), 57: (0, -4.45),
    62: (0, -3.38), 63: (0.8, -3.38), 64: (2.15, -3.5), 65: (0.8, -3.62), 66: (0, -3.62),
}
_MIRRORED_LANDMARKS = (
    *range(16, -1, -1), *range(26, 16, -1), 27, 28, 29, 30, *range(35, 30, -1),
    45, 44, 43, 42, 47, 46, 39, 38, 37, 36, 41, 40,
    *range(54, 47, -1), *range(59, 54, -1), *range(64, 59, -1), 67, 66, 65,
)
# fmt: on

_SKULL_COLUMNS, _NECK_COLUMNS, _EAR_COLUMNS = 104, 32, 20
_MIRROR = np.array([-1.0, 1.0, 1.0])


@dataclass(frozen=True, eq=False)
class Anatomy:
    """The mean head, and what its V vertices belong to."""

    mesh: Mesh
    skull: Indices
    """The skull's vertices, [rows, columns], from the crown down and from the nape round."""
    neck: Indices
    ears: Indices
    """[2, rings, columns], from the hollow outwards."""
    landmarks: Indices
    """[68], in iBUG order."""


@cache
def mean_head() -> Anatomy:
    """The head that every synthetic person departs from."""
    skull = _carve_face(_loft(_SKULL_SLICES, _SKULL_COLUMNS, crowding=0.68))
    neck = _loft(_NECK_SLICES, _NECK_COLUMNS, crowding=0)
    ear = _ear()
    vertices, triangles = join(*map(grid_mesh, (skull, neck, ear, ear[:, ::-1] * _MIRROR)))
    on_skull, on_neck, on_ears = np.split(
        np.arange(len(vertices)), np.cumsum([skull.size // 3, neck.size // 3])
    )
    return Anatomy(
        Mesh(vertices.astype(np.float32), triangles),
        skull=on_skull.reshape(skull.shape[:2]),
        neck=on_neck,
        ears=on_ears.reshape(2, *ear.shape[:2]),
        landmarks=_find_landmarks(vertices[on_skull]),
    )


def fold(points: Floats) -> Floats:
    """`points` [V, 3] with both sides laid on the one that the tables describe."""
    return np.column_stack([np.abs(points[:, 0]), points[:, 1:]])


def _loft(slices: Floats, columns: int, crowding: float) -> Floats:
    """A skin over the slices, [rows, columns, 3]. `crowding` draws columns to the front."""
    outline, rows = slices[:, :-1], np.cumsum(slices[:, -1])
    arc = np.append(0, np.cumsum(np.linalg.norm(np.diff(outline[:, :3], axis=0), axis=1)))
    rings = CubicSpline(arc, outline)(np.interp(np.arange(rows[-1] + 1), rows, arc))
    y, half_width, front, back, roundness = rings.T[..., None]

    even_rad = np.linspace(-np.pi, np.pi, columns, endpoint=False)
    azimuth_rad = even_rad - crowding * np.sin(even_rad)
    sin, cos = np.sin(azimuth_rad), np.cos(azimuth_rad)
    radius = (np.abs(sin) ** roundness + np.abs(cos) ** roundness) ** (-1 / roundness)
    x = half_width * radius * sin
    z = (front + back) / 2 + (front - back) / 2 * radius * cos
    return np.stack(np.broadcast_arrays(x, y, z), axis=-1)


def _carve_face(skull: Floats) -> Floats:
    points = skull.reshape(-1, 3).copy()
    x, y, z = points.T
    nose = _NOSE_SLICES[::-1]
    nose_y = np.clip(y, nose[0, 0], nose[-1, 0])
    nose_height, nose_half_width = PchipInterpolator(nose[:, 0], nose[:, 1:])(nose_y).T
    relief = nose_height * np.exp(-(np.abs(x / nose_half_width) ** 2.3))
    for (centre_x, centre_y), radii, height in _RELIEF.values():
        for side_x in {centre_x, -centre_x}:
            relief += height * blob(points, (side_x, centre_y), radii)
    points[:, 2] += relief * ramp(z, 3, 7)
    return points.reshape(skull.shape)


def _ear() -> Floats:
    radius, lift = _EAR_RINGS.T[..., None]
    angle_rad = np.linspace(0, 2 * np.pi, _EAR_COLUMNS, endpoint=False)
    up = _EAR_HALF_HEIGHT * radius * np.sin(angle_rad)
    taper = 1 + 0.25 * up / _EAR_HALF_HEIGHT
    back = _EAR_HALF_WIDTH * radius * np.cos(angle_rad) * taper + _EAR_LEAN * up
    x, y, z = _EAR_CENTRE
    return np.stack([x + lift + _EAR_FLARE * back, y + up, z - back], axis=-1)


def _find_landmarks(skull: Floats) -> Indices:
    def nearest(target: Floats) -> np.intp:
        distance = np.linalg.norm(skull[:, : len(target)] - target, axis=1)
        behind = skull[:, 2] < (5 if len(target) == 2 else -np.inf)
        return np.argmin(np.where(behind, np.inf, distance))

    landmarks = np.empty(len(_MIRRORED_LANDMARKS), np.intp)
    for number, target in _LANDMARKS.items():
        landmarks[number] = nearest(np.array(target))
        landmarks[_MIRRORED_LANDMARKS[number]] = nearest(skull[landmarks[number]] * _MIRROR)
    return landmarks
