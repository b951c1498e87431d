"""The light in a photo. It stays with the camera, so a cheek that turns to face it brightens."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from poseface.synthesis.morphable import Floats, Pose

# Some of what darkens the sides of a face is hair and stubble, so a stronger light overcorrects.
_STRONGEST = np.array([0.15, 0.0, 0.27])
_WEAKEST = np.array([-0.15, 0.0, 0.1])


@dataclass(frozen=True, eq=False)
class Light:
    """An even part, and one that depends on where a surface faces."""

    direction: Floats
    """[3], in the camera's axes with y up. A surface that faces the camera has a shade of 1."""

    @classmethod
    def estimated(cls, colours: Floats, normals: Floats, pose: Pose, skin: Floats) -> Self:
        """From the brightness of vertices that have one colour, as far as `skin` weighs them."""
        away = (normals @ pose.rotation.T - (0, 0, 1))[:, ::2]
        terms = np.column_stack([np.ones(len(away)), away]) * skin[:, None]
        level, across, out = np.linalg.lstsq(terms, colours.mean(1) * skin)[0]
        return cls(np.clip(np.array([across, 0, out]) / max(level, 1), _WEAKEST, _STRONGEST))

    def shade(self, normals: Floats, pose: Pose) -> Floats:
        """What multiplies the colour at each of these [V, 3] normals of the unposed head."""
        towards = (self.direction @ pose.rotation).astype(normals.dtype)
        return normals @ towards + float(1 - self.direction[2])
