"""The light, backdrop and sensor of a synthetic photo."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.random import Generator

from poseface.data.face import Image
from poseface.synthesis.morphable import Floats

LIGHT_VARIATION = 0.35
"""Scales how far light strays from white and frontal. At 1, it causes more misses than pose."""
VARIATION_WITHIN_CAPTURE = 0.45
"""How much one capture's photos differ, as a fraction of how much captures do."""

# What a standard deviation of each is, when LIGHT_VARIATION is 1.
_AZIMUTH_SPREAD_DEG, _ELEVATION_SPREAD_DEG = 28.0, 12.0
_LOG_EXPOSURE_SPREAD, _LOG_WARMTH_SPREAD, _LOG_TINT_SPREAD = 0.13, 0.07, 0.025
_AMBIENT_SPREAD = 0.08

_ELEVATION_DEG = 22.0
_AMBIENT = 0.45
_GLOSS, _SHININESS = 0.09, 16
_BACKDROP_PATCHES = 3
_NOISE = 0.012


@dataclass(frozen=True, eq=False)
class Scene:
    """What surrounds the head in one photo."""

    towards_light: Floats
    """A unit vector, [3], with x to the image's right, y up and z towards the camera."""
    light_colour: Floats
    """[3]; 1 is white at the usual exposure."""
    ambient: float
    """The share of the light that comes from all round."""
    patches: Floats
    """The backdrop's colours, [3, 3, 3]."""

    @classmethod
    def sample(cls, capture_rng: Generator, photo_rng: Generator) -> Self:
        """A scene like all others drawn with an equally seeded `capture_rng`."""

        def draw(*shape: int) -> Floats:
            shared, own = capture_rng.normal(size=shape), photo_rng.normal(size=shape)
            return np.clip(shared + VARIATION_WITHIN_CAPTURE * own, -2.5, 2.5)

        azimuth, elevation, exposure, warmth, tint, ambient = LIGHT_VARIATION * draw(6)
        azimuth_rad = np.radians(_AZIMUTH_SPREAD_DEG * azimuth)
        elevation_rad = np.radians(_ELEVATION_DEG + _ELEVATION_SPREAD_DEG * elevation)
        direction = np.array([np.sin(azimuth_rad), np.tan(elevation_rad), np.cos(azimuth_rad)])
        cast = np.array([1, 0, -1]) * _LOG_WARMTH_SPREAD * warmth
        cast[1] = _LOG_TINT_SPREAD * tint
        wall = 0.55 + 0.13 * draw(1) + 0.05 * draw(3)
        return cls(
            towards_light=direction / np.linalg.norm(direction),
            light_colour=np.exp(_LOG_EXPOSURE_SPREAD * exposure + cast),
            ambient=float(np.clip(_AMBIENT + _AMBIENT_SPREAD * ambient, 0, 1)),
            patches=wall + 0.06 * draw(_BACKDROP_PATCHES, _BACKDROP_PATCHES, 1),
        )

    def shade(self, colours: Floats, normals: Floats, rotation: Floats) -> Floats:
        """`colours` [V, 3] in this light, on a head with `normals` [V, 3] turned by `rotation`."""
        halfway = self.towards_light + np.array([0, 0, 1])
        axes = np.array([self.towards_light, halfway / np.linalg.norm(halfway), (0, 0.6, 0.8)])
        # Turning three directions back is cheaper than turning every normal.
        to_light, to_halfway, to_sky = (axes @ rotation).astype(np.float32) @ normals.T
        direct = np.maximum(to_light + 0.15, 0)
        diffuse = self.ambient * (0.75 + 0.25 * to_sky) + (1 - self.ambient) * direct
        highlight = _GLOSS * np.maximum(to_halfway, 0.1) ** _SHININESS
        channels = zip(colours.T, self.light_colour.tolist(), strict=True)
        return np.column_stack([gain * (own * diffuse + highlight) for own, gain in channels])

    def backdrop(self, side_px: int) -> Floats:
        """An out-of-focus wall, [side_px, side_px, 3]."""
        return np.asarray(cv2.resize(self.patches.astype(np.float32), (side_px, side_px)))


def expose(light: Floats, side_px: int, rng: Generator) -> Image:
    """What a sensor of `side_px` records of a larger square picture, [height, width, 3]."""
    pixels = cv2.resize(light, (side_px, side_px), interpolation=cv2.INTER_AREA)
    noisy = pixels + _NOISE * rng.standard_normal(pixels.shape, np.float32)
    return np.clip(255 * noisy + 0.5, 0, 255).astype(np.uint8)
