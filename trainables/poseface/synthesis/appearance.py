"""The colours of a synthetic person's face, painted on the mean head's vertices.

Lengths are centimetres on the mean head, so the paint follows every change of shape. Colours are
RGB in [0, 1].
"""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from poseface.synthesis.anatomy import BROW_Y, EYE_X, EYE_Y, MOUTH_Y, fold, mean_head
from poseface.synthesis.mesh import blob, ramp
from poseface.synthesis.morphable import Floats

BEARD_CHANCE = 0.3

# fmt: off
_SKIN_TONES = np.array([
    (0.96, 0.81, 0.72), (0.89, 0.69, 0.56), (0.77, 0.56, 0.41), (0.57, 0.38, 0.26),
    (0.35, 0.23, 0.17),
])
_IRIS_COLOURS = np.array([
    (0.12, 0.07, 0.05), (0.22, 0.13, 0.07), (0.36, 0.24, 0.12), (0.3, 0.38, 0.26),
    (0.3, 0.43, 0.56),
])
# Hollows that little light reaches, which the shading cannot know as it casts no shadows.
_HOLLOWS = {
    #                centre                radii         darkening
    "eye socket":   ((2.7, EYE_Y + 0.2),   (1.9, 1.0),   0.22),
    "nostril":      ((0.8, -0.95),         (0.42, 0.22), 0.75),
    "nostril fold": ((1.95, -0.6),         (0.25, 0.6),  0.2),
    "under nose":   ((0.0, -1.3),          (1.5, 0.4),   0.15),
    "under lip":    ((0.0, -4.85),         (1.4, 0.35),  0.18),
}
# fmt: on
_EYE_WHITE = (0.88, 0.85, 0.82)
_EYE_HALF_WIDTH, _EYE_HALF_HEIGHT = 1.45, 0.52
_IRIS_RADIUS, _PUPIL_RADIUS = 0.6, 0.24
_BLACK = (0.04, 0.03, 0.03)
_MOUTH_HALF_WIDTH = 2.55
_MOUTH_INSIDE = (0.18, 0.06, 0.06)
_BLUSH = (1.0, 0.86, 0.86)


def pick_colour(palette: Floats, rng: Generator) -> Floats:
    """A colour from anywhere along the line through `palette` [N, 3]."""
    place = rng.uniform(0, len(palette) - 1)
    return np.array([np.interp(place, range(len(palette)), channel) for channel in palette.T])


def paint(colours: Floats, colour: Floats | Sequence[float], opacity: Floats) -> None:
    """Lay `colour`, [3] or [V, 3], over `colours` [V, 3] in place, by `opacity` [V]."""
    colours += opacity[:, None] * (np.asarray(colour, colours.dtype) - colours)


def paint_face(hair_colour: Floats, rng: Generator) -> Floats:
    """One person's skin, beard, lips, brows and eyes, [V, 3]."""
    anatomy = mean_head()
    points = fold(anatomy.mesh.vertices)
    skin = pick_colour(_SKIN_TONES, rng) * rng.normal(1, 0.015, 3)
    colours = (skin * rng.normal(1, 0.012, (len(points), 1))).astype(np.float32)
    colours[anatomy.neck] *= 1 - 0.25 * blob(points[anatomy.neck], (0, -7, 4), (9, 4, 7))[:, None]
    colours[anatomy.ears[:, :2]] *= 0.6
    colours[anatomy.ears[:, 3]] *= 0.82

    on_face = anatomy.skull[points[anatomy.skull, 2] > 0.5]
    face, points = colours[on_face], points[on_face]
    paint(face, skin * _BLUSH, rng.uniform(0, 0.9) * blob(points, (4.2, -0.3), (2, 1.8)))
    if rng.random() < BEARD_CHANCE:
        paint(face, 0.8 * hair_colour, _beard(points, rng))
    for centre, radii, darkening in _HOLLOWS.values():
        face *= 1 - darkening * blob(points, centre, radii)[:, None]
    paint(face, 0.6 * np.minimum(hair_colour, skin), _brows(points, rng))
    _paint_lips(face, points, skin, rng)
    _paint_eyes(face, points, rng)
    colours[on_face] = face
    return colours


def _beard(points: Floats, rng: Generator) -> Floats:
    x, y, _ = points.T
    upper_edge_y = np.interp(x, (0, 1.6, 3.2, 5.5, 7), (-1.6, -1.6, -2.6, -1.6, 1.5))
    half_width = rng.choice((3.4, 9.0), p=(0.35, 0.65))
    cover = ramp(y - upper_edge_y, 0.2, -0.6) * ramp(x - half_width, 0.4, -0.4)
    cover *= ramp(points[:, 2], 0.5, 2) * (1 - blob(points, (0, -4.3), (2.4, 0.9)))
    return cover * np.minimum(rng.uniform(0.35, 1) * rng.normal(1, 0.08, len(points)), 1)


def _brows(points: Floats, rng: Generator) -> Floats:
    x, y, _ = points.T
    inner_x, outer_x = rng.uniform(0.6, 1.4), rng.uniform(5.1, 5.7)
    arch, slope = rng.uniform(0.15, 0.6), rng.uniform(-0.15, 0.15)
    along = (2 * x - inner_x - outer_x) / (outer_x - inner_x)
    line_y = BROW_Y + arch * (0.5 - along**2) + slope * along
    half_thickness = rng.uniform(0.2, 0.48) * (1 - 0.3 * along)
    cover = ramp(np.abs(y - line_y) - half_thickness, 0.15, -0.15) * ramp(np.abs(along), 1.1, 0.8)
    return rng.uniform(0.7, 1) * cover


def _paint_lips(colours: Floats, points: Floats, skin: Floats, rng: Generator) -> None:
    x, above = points[:, 0], points[:, 1] - MOUTH_Y
    taper = 1 - (x / _MOUTH_HALF_WIDTH) ** 2
    cupids_bow = 0.14 * np.exp(-((x / 0.35) ** 2))
    height = np.where(above > 0, 0.78 * taper - cupids_bow, 1.0 * taper)
    paleness = rng.uniform(0.62, 0.82)
    lip_colour = skin * (rng.uniform(0.82, 0.95), paleness, paleness + 0.08)
    paint(colours, lip_colour, ramp(np.abs(above) - height, 0.1, -0.1))
    paint(colours, _MOUTH_INSIDE, ramp(np.abs(above), 0.17, 0.05) * ramp(taper, -0.15, 0.1))


def _paint_eyes(colours: Floats, points: Floats, rng: Generator) -> None:
    across, above = points[:, 0] - EYE_X, points[:, 1] - EYE_Y
    lid_height = _EYE_HALF_HEIGHT * (1 - (across / _EYE_HALF_WIDTH) ** 2)
    opening = ramp(np.abs(above) - lid_height, 0.06, -0.1)
    from_pupil = np.hypot(across, above - 0.08)
    paint(colours, _EYE_WHITE, opening)
    iris = ramp(from_pupil - _IRIS_RADIUS, 0.08, -0.08)
    paint(colours, pick_colour(_IRIS_COLOURS, rng), np.minimum(2 * opening, 1) * iris)
    paint(colours, _BLACK, ramp(from_pupil - _PUPIL_RADIUS, 0.08, -0.08))
    lashes = ramp(np.abs(above - lid_height), rng.uniform(0.17, 0.3), 0.03)
    paint(colours, _BLACK, 0.85 * lashes * ramp(lid_height, -0.15, 0.05))
