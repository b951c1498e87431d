"""Lays a photo on the head that was fitted to it.

Where the photo saw the surface squarely, a view takes its pixels. Elsewhere it takes a colour kept
at each vertex: that of the other side of the face if that was seen, or else of what lies near. So
the few pixels at the head's outline are never drawn out into streaks.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial import KDTree

from poseface.data.face import Image
from poseface.synthesis.bust import cheeks, close_up, scalp, swell
from poseface.synthesis.filling import fill_vertices, sample
from poseface.synthesis.fitting import Fit
from poseface.synthesis.light import Light
from poseface.synthesis.matte import Mask, backdrop, find_person
from poseface.synthesis.mesh import Mesh, ramp, vertex_normals
from poseface.synthesis.morphable import Floats, Indices, MorphableModel, Pose
from poseface.synthesis.rasteriser import cover

_HIDDEN_BY_CM = (2.5, 1.5)
_SHARP_FACING = (0.25, 0.6)
"""Cosines of the angle to the camera, between which the photo's own pixels fade in."""
_HAIR_FACING = (-0.1, 0.2)
"""The same for the hair's colour, most of which is seen at a slant."""
_OUTFACED_BY = (0.35, 0.12)
"""How much more squarely the other side of a turned face must be seen, to be used instead."""
_SMOOTHING_CM = (0.45,)
_FILLING_CM = (4.5, 1.5, 0.5)
_RELIEF = 0.6
"""How far the model's own detail shades what the photo does not show."""


@dataclass(frozen=True, eq=False)
class TexturedHead:
    """All that the views of one photo share."""

    mesh: Mesh
    landmarks_cm: Floats
    """[68, 3]."""
    attributes: Floats
    """[V, 6]: x and y in the photo, what to multiply its colour by, and RGB to add."""
    normals: Floats
    """[V, 3]."""
    light: Light
    photo: Floats
    backdrop: Floats


def texture(model: MorphableModel, fit: Fit, photo: Image) -> TexturedHead:
    side, pose = len(photo), fit.pose
    shape = model.shape(fit.identity, fit.expression)
    landmarks_cm = shape[model.landmarks]
    bare = close_up(Mesh(shape, model.triangles), landmarks_cm)
    covered = np.isfinite(_depth(bare, pose, side))
    person = find_person(photo, covered, side * pose.scale)
    mesh = swell(bare, landmarks_cm, pose, covered, person)

    points_px, pixels = side * pose.place(mesh.vertices), photo.astype(np.float32)
    shown = _shown(mesh, pose, points_px, person)
    twins = np.r_[_twins(model), len(shape) : len(shown)]
    normals = _normals(mesh, shown)
    facing = normals @ pose.rotation[2]
    sharp = _sharpness(mesh.vertices, landmarks_cm, shown, facing, twins)

    colours = sample(pixels, points_px[:, 1::-1] - 0.5)
    light = Light.estimated(colours, normals, pose, sharp * cheeks(mesh.vertices, landmarks_cm))
    hair, unlit = scalp(mesh.vertices, landmarks_cm), 1 / light.shade(normals, pose)
    unlit += hair * (1 - unlit) * ramp(facing, 0.7, 0.3)  # Unlike skin, it is no darker at a slant.
    colours *= unlit[:, None]

    of_hair, of_skin = (
        fill_vertices(mesh.vertices, colours, trust, _FILLING_CM)
        for trust in (hair * shown * ramp(facing, *_HAIR_FACING), (1 - hair) * sharp**3)
    )
    unseen = _blend(colours[twins], sharp[twins], _blend(of_hair, hair, of_skin))
    attributes = np.column_stack([points_px[:, :2], sharp * unlit, (1 - sharp[:, None]) * unseen])
    return TexturedHead(
        # Every view reads the vertices and normals a column at a time.
        Mesh(np.asfortranarray(mesh.vertices, np.float64), mesh.triangles.astype(np.int32)),
        landmarks_cm,
        attributes.astype(np.float32),
        np.asfortranarray(normals, np.float32),
        light,
        pixels,
        backdrop(photo, person),
    )


def _depth(mesh: Mesh, pose: Pose, side: int) -> Floats:
    return cover(side * pose.place(mesh.vertices), mesh.triangles, (side, side)).depth


def _shown(mesh: Mesh, pose: Pose, points_px: Floats, person: Mask) -> Floats:
    """From 0 to 1: whether each vertex is in the photo, on the person, and behind nothing."""
    side = len(person)
    columns, rows = np.clip(points_px[:, :2], 0, side - 1).astype(int).T
    behind_cm = (_depth(mesh, pose, side)[rows, columns] - points_px[:, 2]) / (side * pose.scale)
    margin_px = sample(
        np.asarray(distance_transform_edt(person))[..., None], points_px[:, 1::-1] - 0.5
    )
    beyond_px = np.abs(points_px[:, :2] - side / 2).max(1) - side / 2
    return ramp(behind_cm, *_HIDDEN_BY_CM) * ramp(margin_px[:, 0], 2, 5) * ramp(beyond_px, 2, -2)


def _normals(mesh: Mesh, shown: Floats) -> Floats:
    """Smoothed, since the model's creases would be drawn beside the person's own."""
    fine = vertex_normals(mesh)
    smooth = fill_vertices(mesh.vertices, fine, np.ones(len(fine)), _SMOOTHING_CM)
    smooth /= np.maximum(np.linalg.norm(smooth, axis=1, keepdims=True), 1e-6)
    return _blend(fine, _RELIEF * (1 - shown), smooth)


def _sharpness(
    vertices: Floats, landmarks_cm: Floats, shown: Floats, facing: Floats, twins: Indices
) -> Floats:
    """From 0 to 1: the share of each vertex's colour that comes straight from the photo."""
    # The sides of the nose are steep but narrow, so they can bear more stretching.
    from_the_nose_cm = np.linalg.norm((vertices - landmarks_cm[33]) * (1, 0.5, 0.8), axis=1)
    square = ramp(facing + 0.4 * ramp(from_the_nose_cm, 6, 3), *_SHARP_FACING)
    # Above the eyes there may be hair, which is seldom symmetric.
    symmetric = ramp(vertices[:, 1] - landmarks_cm[36:48, 1].mean(), 1, -1)
    return shown * square * ramp(symmetric * shown[twins] * (facing[twins] - facing), *_OUTFACED_BY)


def _blend(first: Floats, share: Floats, second: Floats) -> Floats:
    return second + share[:, None] * (first - second)


@lru_cache(4)
def _twins(model: MorphableModel) -> Indices:
    """For each vertex, the one that faces it across the midline."""
    mirrored = model.mean.copy()
    mirrored[:, 0] = 2 * model.mean[model.landmarks, 0].mean() - mirrored[:, 0]
    return np.asarray(KDTree(model.mean).query(mirrored)[1])
