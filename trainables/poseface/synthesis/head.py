"""The procedural head as a morphable model: each mode moves or stretches one region of the mean."""

from functools import cache
from typing import NamedTuple

import numpy as np

from poseface.synthesis.anatomy import BROW_Y, EYE_X, EYE_Y, MOUTH_Y, fold, mean_head
from poseface.synthesis.mesh import blob, ramp
from poseface.synthesis.morphable import Floats, MorphableModel

_Vector = tuple[float, float, float]


class _Region(NamedTuple):
    centre: _Vector
    radii: _Vector


class _Mode(NamedTuple):
    region: _Region
    move: _Vector = (0, 0, 0)
    """Centimetres, with x away from the midline."""
    stretch: _Vector = (0, 0, 0)
    """Fractions of the distance from the region's centre."""
    with_jaw: bool = False
    """Whether only what lies below the line of the lips moves."""


# fmt: off
_HEAD         = _Region((0, EYE_Y, 3),        (50, 50, 50))
_CROWN        = _Region((0, 13, 0),           (12, 6, 14))
_OCCIPUT      = _Region((0, 6, -10),          (10, 8, 7))
_FOREHEAD     = _Region((0, 9.5, 8),          (7, 3.5, 6))
_BROW         = _Region((3, BROW_Y + .3, 8.5), (3, 1.2, 4))
_INNER_BROW   = _Region((1.5, BROW_Y + .2, 9), (1.6, 1.1, 4))
_OUTER_BROW   = _Region((4.8, BROW_Y + .2, 7), (1.7, 1.1, 4))
_ORBIT        = _Region((EYE_X, EYE_Y, 8),    (2.6, 2.2, 4))
_EYE          = _Region((EYE_X, EYE_Y, 8),    (2.2, 1.1, 4))
_LOWER_LID    = _Region((EYE_X, 2.8, 8),      (1.8, 0.7, 4))
_EYE_CORNER   = _Region((4.7, EYE_Y, 7.5),    (1.4, 1.3, 4))
_CHEEKBONE    = _Region((5.5, 0.8, 6),        (2.6, 2.4, 4))
_CHEEK        = _Region((4.6, -2.6, 6.5),     (2.4, 2.4, 4))
_NOSE         = _Region((0, 0, 10.5),         (2.4, 2.2, 3))
_NOSE_BRIDGE  = _Region((0, 2.4, 10),         (1.1, 1.6, 3))
_NOSE_TIP     = _Region((0, -0.2, 11.5),      (1.5, 1.6, 1.8))
_NOSTRIL      = _Region((1.5, -0.5, 9.8),     (1, 1, 3))
_MOUTH        = _Region((0, MOUTH_Y, 9.5),    (3.8, 1.8, 4))
_LIPS         = _Region((0, MOUTH_Y, 10),     (2.8, 1.1, 3))
_UPPER_LIP    = _Region((1, -2.8, 10),        (1.6, 0.7, 3))
_MOUTH_CORNER = _Region((2.7, MOUTH_Y, 8.5),  (1.6, 1.5, 4))
_CHIN         = _Region((0, -7.5, 8),         (4, 2.6, 5))
_JAW          = _Region((0, -6.5, 8),         (6, 6, 7))
_JAW_ANGLE    = _Region((5.5, -5, 2.5),       (3.5, 3, 5))
_EAR          = _Region((8.6, 1.7, -1.2),     (1.8, 5, 3.5))
_NECK         = _Region((0, -10, -2),         (20, 6, 7))

# One standard deviation each.
IDENTITY = {
    "head width":      _Mode(_HEAD, stretch=(0.045, 0, 0)),
    "head height":     _Mode(_HEAD, stretch=(0, 0.035, 0)),
    "head depth":      _Mode(_HEAD, stretch=(0, 0, 0.035)),
    "crown height":    _Mode(_CROWN, move=(0, 0.5, 0)),
    "occiput":         _Mode(_OCCIPUT, move=(0, 0, -0.6)),
    "forehead slope":  _Mode(_FOREHEAD, move=(0, 0, 0.45)),
    "brow ridge":      _Mode(_BROW, move=(0, 0, 0.22)),
    "brow height":     _Mode(_BROW, move=(0, 0.22, 0)),
    "eye spacing":     _Mode(_ORBIT, move=(0.24, 0, 0)),
    "eye depth":       _Mode(_ORBIT, move=(0, 0, 0.2)),
    "eye size":        _Mode(_EYE, stretch=(0.11, 0.2, 0)),
    "eye slant":       _Mode(_EYE_CORNER, move=(0, 0.16, 0)),
    "cheekbones":      _Mode(_CHEEKBONE, move=(0.3, 0, 0.25)),
    "cheek fullness":  _Mode(_CHEEK, move=(0.35, 0, 0.25)),
    "nose length":     _Mode(_NOSE, move=(0, -0.3, 0)),
    "nose width":      _Mode(_NOSE, stretch=(0.2, 0, 0)),
    "nose bridge":     _Mode(_NOSE_BRIDGE, move=(0, 0, 0.27)),
    "nose projection": _Mode(_NOSE_TIP, move=(0, 0, 0.33)),
    "nose tilt":       _Mode(_NOSE_TIP, move=(0, 0.2, 0)),
    "mouth width":     _Mode(_MOUTH, stretch=(0.15, 0, 0)),
    "mouth height":    _Mode(_MOUTH, move=(0, 0.25, 0)),
    "mouth depth":     _Mode(_MOUTH, move=(0, 0, 0.28)),
    "lip fullness":    _Mode(_LIPS, move=(0, 0, 0.08), stretch=(0, 0.25, 0)),
    "chin length":     _Mode(_CHIN, move=(0, -0.45, 0)),
    "chin projection": _Mode(_CHIN, move=(0, 0, 0.45)),
    "chin width":      _Mode(_CHIN, stretch=(0.2, 0, 0)),
    "jaw width":       _Mode(_JAW_ANGLE, move=(0.45, -0.2, 0)),
    "ear size":        _Mode(_EAR, stretch=(0, 0.16, 0.14)),
    "ear flare":       _Mode(_EAR, move=(0.3, 0, 0)),
    "neck girth":      _Mode(_NECK, stretch=(0.08, 0, 0.07)),
}

# At full strength. Each of these gives two modes, one for each side.
_ONE_SIDED = {
    "inner brow raise": _Mode(_INNER_BROW, move=(0, 0.6, 0)),
    "outer brow raise": _Mode(_OUTER_BROW, move=(0, 0.6, 0)),
    "brow lower":       _Mode(_BROW, move=(-0.2, -0.45, 0.1)),
    "blink":            _Mode(_EYE, stretch=(0, -0.95, 0)),
    "squint":           _Mode(_LOWER_LID, move=(0, 0.3, 0.05)),
    "cheek puff":       _Mode(_CHEEK, move=(0.5, 0, 0.4)),
    "sneer":            _Mode(_NOSTRIL, move=(0.1, 0.35, 0)),
    "lip raise":        _Mode(_UPPER_LIP, move=(0, 0.3, 0.1)),
    "smile":            _Mode(_MOUTH_CORNER, move=(0.55, 0.7, -0.3)),
    "frown":            _Mode(_MOUTH_CORNER, move=(0.05, -0.5, 0)),
    "mouth stretch":    _Mode(_MOUTH_CORNER, move=(0.55, 0, 0)),
    "jaw slide":        _Mode(_JAW_ANGLE, move=(0.4, 0, 0), with_jaw=True),
}
_TWO_SIDED = {
    "jaw open":         _Mode(_JAW, move=(0, -1.4, -0.4), with_jaw=True),
    "jaw forward":      _Mode(_JAW, move=(0, 0, 0.6), with_jaw=True),
    "pucker":           _Mode(_MOUTH, move=(0, 0, 0.5), stretch=(-0.35, 0, 0)),
    "lip press":        _Mode(_LIPS, move=(0, 0, -0.2), stretch=(0, -0.5, 0)),
    "chin raise":       _Mode(_CHIN, move=(0, 0.35, 0.15)),
}
# fmt: on

EXPRESSIONS = (*(name for name in _ONE_SIDED for _side in range(2)), *_TWO_SIDED)
"""What each expression mode does. A name given twice is the image's left, then its right."""


@cache
def procedural_head() -> MorphableModel:
    """A morphable model that needs no data file."""
    anatomy = mean_head()
    mean, triangles = anatomy.mesh
    sides = ramp(mean[:, :1], 1, -1), ramp(mean[:, :1], -1, 1)
    one_sided = [side * _offsets(mode, mean) for mode in _ONE_SIDED.values() for side in sides]
    two_sided = [_offsets(mode, mean) for mode in _TWO_SIDED.values()]
    identity = [_offsets(mode, mean) for mode in IDENTITY.values()]
    return MorphableModel(
        mean,
        np.array(identity, np.float32),
        np.array([*one_sided, *two_sided], np.float32),
        triangles,
        anatomy.landmarks,
    )


def _offsets(mode: _Mode, mean: Floats) -> Floats:
    points = fold(mean)
    weight = blob(points, *mode.region)
    # The far tail would be subnormal in float32, which is many times slower to multiply.
    weight[weight < 1e-4] = 0
    if mode.with_jaw:
        # The lips part along a sharp line; beyond their corners the cheeks stretch.
        softness = 0.1 + 2.5 * ramp(points[:, 0], 1.2, 5)
        weight *= ramp((points[:, 1] - MOUTH_Y) / softness, 1, -1)
    offsets: Floats = weight[:, None] * (mode.move + (points - mode.region.centre) * mode.stretch)
    # Sideways motion fades out at the midline, where the two halves would otherwise tear.
    offsets[:, 0] *= np.tanh(mean[:, 0] / 0.5)
    return offsets
