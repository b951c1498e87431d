"""A synthetic person's hair: a cap raised from the scalp, and for some a fall of long hair."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from poseface.synthesis.anatomy import mean_head
from poseface.synthesis.appearance import paint, pick_colour
from poseface.synthesis.mesh import Mesh, grid_mesh, join, ramp, vertex_normals
from poseface.synthesis.morphable import Floats, Indices

LONG_HAIR_CHANCE = 0.35
GREY_HAIR_CHANCE = 0.1

# fmt: off
_COLOURS = np.array([
    (0.07, 0.06, 0.06), (0.11, 0.08, 0.07), (0.18, 0.12, 0.08), (0.3, 0.19, 0.11),
    (0.45, 0.26, 0.13), (0.7, 0.56, 0.33),
])
_GREYS = np.array([(0.3, 0.29, 0.28), (0.7, 0.69, 0.67)])
# The hairline's height round the mean head, and how far that varies between people.
_HAIRLINE = np.array([
    # azimuth_deg  y_cm  spread_cm
    (  0,          9.2,  0.9),
    ( 18,          9.2,  0.7),
    ( 38,          8.9,  1.0),
    ( 55,          6.4,  0.6),
    ( 68,          4.0,  0.5),
    ( 76,          2.0,  0.8),
    ( 88,          4.4,  0.1),
    (108,          3.8,  0.2),
    (125,         -1.0,  0.5),
    (180,         -3.0,  0.7),
])
# fmt: on
_FALL_ROOT_Y_CM = 7.5
_FALL_ROWS = 8
_INSIDE_SHADE = 0.6


@dataclass(frozen=True, eq=False)
class Hair:
    """One hairstyle, for a head of V vertices."""

    colour: Floats
    """[3]."""
    cover: Floats
    """How much each vertex is hidden, [V]."""
    strands: Floats
    """The brightness of the hair at each vertex, [V]."""
    lift_cm: Floats
    """From the scalp to the hair's surface, [V, 3]."""
    roots: Indices
    """The vertices that long hair hangs from, going round the back."""
    length_cm: float
    """How far it hangs; 0 for short hair."""

    @classmethod
    def sample(cls, rng: Generator) -> Self:
        anatomy = mean_head()
        x, y, z = anatomy.mesh.vertices.T
        azimuth_deg = np.degrees(np.arctan2(x, z))
        knots_deg, usual_y, spread = _HAIRLINE.T
        knots_y = usual_y + spread * np.clip(rng.normal() + rng.normal(0, 0.6, len(spread)), -2, 2)
        sweep = rng.normal(0, 0.12) * x * ramp(z, 4, 8)
        above_cm = y - np.interp(np.abs(azimuth_deg), knots_deg, knots_y) - sweep
        above_cm[anatomy.ears] = -np.inf
        # Vertices are sparser away from the face, where a sharp hairline would look like stairs.
        softness_cm = 0.35 + 0.6 * ramp(z, 8, 4)

        is_long = rng.random() < LONG_HAIR_CHANCE
        thickness_cm = rng.uniform(0.7, 1.4) if is_long else rng.uniform(0.1, 1.8)
        strands = rng.normal(1, 0.05, len(y))
        strands[anatomy.skull] += rng.normal(0, 0.1, anatomy.skull.shape[1])
        depth_cm = thickness_cm * ramp(above_cm, -0.3, 2.5) * (0.5 + 0.5 * ramp(y, 0, 9))

        ring = anatomy.skull[np.argmin(np.abs(y[anatomy.skull[:, 0]] - _FALL_ROOT_Y_CM))]
        ring = np.roll(ring, len(ring) // 2)
        return cls(
            colour=pick_colour(_GREYS if rng.random() < GREY_HAIR_CHANCE else _COLOURS, rng),
            cover=ramp(above_cm / softness_cm, -1, 1) * min(0.5 + thickness_cm, 1),
            strands=strands,
            lift_cm=(depth_cm[:, None] * vertex_normals(anatomy.mesh)).astype(np.float32),
            roots=ring[np.abs(azimuth_deg[ring]) > rng.uniform(62, 85)],
            length_cm=rng.uniform(10, 22) if is_long else 0.0,
        )

    def grow(self, head: Mesh) -> Mesh:
        """`head` with this hair on it. Long hair adds vertices after the head's own."""
        capped = Mesh(head.vertices + self.lift_cm, head.triangles)
        if not self.length_cm:
            return capped
        drop_cm = self.length_cm * np.linspace(0, 1, _FALL_ROWS) ** 1.5
        swell = 1 + 0.09 * ramp(drop_cm, -1, 5) - 0.14 * ramp(drop_cm / self.length_cm, 0.5, 1.2)
        fall = capped.vertices[self.roots] * swell[:, None, None].astype(np.float32)
        fall[..., 1] = capped.vertices[self.roots, 1] - drop_cm[:, None]
        fall[0] = capped.vertices[self.roots]
        outside = grid_mesh(fall, closed=False)
        return join(capped, outside, Mesh(outside.vertices, outside.triangles[:, ::-1]))

    def dye(self, colours: Floats) -> Floats:
        """The colours of what `grow` returns, given the bare head's, [V, 3]."""
        dyed, hair = colours.copy(), (self.strands[:, None] * self.colour).astype(colours.dtype)
        paint(dyed, hair, self.cover)
        if not self.length_cm:
            return dyed
        outside = np.tile(hair[self.roots], (_FALL_ROWS, 1))
        return np.concatenate([dyed, outside, _INSIDE_SHADE * outside])
