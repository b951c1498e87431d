"""The surface that a photo is laid on: the fitted head, closed up, and swollen to its hair."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from poseface.synthesis.anatomy import mean_head
from poseface.synthesis.mesh import Mesh, join, ramp
from poseface.synthesis.morphable import Floats, Pose

# Rings of landmarks, clockwise in the image: the eyes and the lips.
_OPENINGS = ((range(36, 42), 1.3), (range(42, 48), 1.3), (range(48, 60), 1.0))
_PLUG_DEPTH_CM = 0.5
_LEAST_SKULL_CM = 8.0
"""A model that ends less far than this behind the top of the jaw is a mask."""
_HAIR_CM = (-0.5, 2.5)
_SMOOTHING_CM = 1.0
# The usual hairline seen from the side, from the nape to the temple: its depth and height from the
# top of the jaw, which is level with the eye.
_HAIRLINE_CM = np.array(
    [(-9, -7), (-6, -4), (-4.5, 0.5), (-2, 0.5), (-1, -1.5), (0.5, -1), (2, 2), (4, 5), (7, 6.5)]
)


def close_up(head: Mesh, landmarks_cm: Floats) -> Mesh:
    """With the eyes and mouth backed, so that nothing shows through, and a skull behind a mask."""
    parts = [head, *(_plug(landmarks_cm[ring], widening) for ring, widening in _OPENINGS)]
    if landmarks_cm[[0, 16], 2].mean() - head.vertices[:, 2].min() < _LEAST_SKULL_CM:
        parts.append(_skull(landmarks_cm))
    return join(*parts)


def _plug(ring: Floats, widening: float) -> Mesh:
    centre = ring.mean(0)
    vertices = np.vstack([centre + widening * (ring - centre), centre]) - (0, 0, _PLUG_DEPTH_CM)
    corners = np.arange(len(ring))
    fan = np.column_stack([np.roll(corners, -1), corners, np.full(len(ring), len(ring))])
    return Mesh(vertices, np.vstack([fan, fan[:, ::-1]]))


def _skull(landmarks_cm: Floats) -> Mesh:
    """The procedural head, a little smaller than this one, with its face pressed flat."""
    anatomy = mean_head()
    vertices, triangles = anatomy.mesh
    own = vertices[anatomy.landmarks]
    size = 0.96 * np.ptp(landmarks_cm, axis=0) / np.ptp(own, axis=0)
    vertices = (vertices - own[:17].mean(0)) * size + landmarks_cm[:17].mean(0)
    vertices[:, 2] = np.minimum(vertices[:, 2], landmarks_cm[[3, 13], 2].mean())
    return Mesh(vertices, triangles[~np.isin(triangles, anatomy.ears).any(1)])


def swell(
    head: Mesh,
    landmarks_cm: Floats,
    pose: Pose,
    covered: NDArray[np.bool_],
    person: NDArray[np.bool_],
) -> Mesh:
    """Widen what lies behind the face, row by row, until it fills the person's outline.

    `covered` and `person` are [side, side]: the pixels of the posed head, and of the real one.
    """
    side = len(person)
    px_per_cm = side * pose.scale
    x, y = side * pose.place(head.vertices)[:, :2].T
    middle = int(np.clip(side * pose.place(landmarks_cm[:17])[:, 0].mean(), 1, side - 1))
    brow_row = side * pose.place(landmarks_cm[17:27])[:, 1].mean()
    moves_cm, hair_cm = np.zeros(len(x)), 0.0
    for sign, half in ((1, np.s_[:, middle:]), (-1, np.s_[:, middle - 1 :: -1])):
        reach, wanted = covered[half].sum(1), person[half].cumprod(1).sum(1)
        gap_px = np.clip(wanted - reach, *np.multiply(_HAIR_CM, px_per_cm))
        growth = gaussian_filter1d(gap_px / np.maximum(reach, side / 8), _SMOOTHING_CM * px_per_cm)
        hair_cm += gap_px[: max(1, int(brow_row))].mean() / px_per_cm / 2
        outwards_cm = np.maximum(sign * (x - middle), 0) / px_per_cm
        moves_cm += sign * outwards_cm * np.interp(y, np.arange(side) + 0.5, growth)

    # The face keeps its shape back to the jaw. Above the brows, hair comes further forward.
    _, height, depth = head.vertices.T
    jaw_z, brow_y = landmarks_cm[[0, 16], 2].mean(), float(landmarks_cm[17:27, 1].mean())
    start_z = jaw_z + 0.5 + 4 * ramp(height, brow_y - 3, brow_y + 3)
    vertices = head.vertices.copy()
    vertices[:, 0] += moves_cm * ramp(start_z - depth, 0, 3.5)
    # A crop ends below the crown, so the hair there is taken to be as thick as at the sides.
    vertices[:, 1] += 2 * max(hair_cm, 0) * ramp(height, brow_y + 2, brow_y + 10)
    return Mesh(vertices, head.triangles)


def scalp(vertices: Floats, landmarks_cm: Floats) -> Floats:
    """From 0 to 1: whether each vertex lies where hair usually grows."""
    _, height, depth = (vertices - landmarks_cm[[0, 16]].mean(0)).T
    return ramp(height - np.interp(depth, *_HAIRLINE_CM.T), -1, 1)


def cheeks(vertices: Floats, landmarks_cm: Floats) -> Floats:
    """1 on the band of bare skin from under the eyes to the upper lip, and 0 elsewhere."""
    _, height, depth = vertices.T
    within = (landmarks_cm[51, 1] < height) & (height < landmarks_cm[[41, 46], 1].mean() - 0.7)
    beside_the_nose = np.abs(vertices[:, 0] - landmarks_cm[30, 0]) > 2.2
    return np.asarray(within & beside_the_nose & (depth > landmarks_cm[[0, 16], 2].mean()), float)
