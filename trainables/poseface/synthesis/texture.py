"""Lays a photo on the head that was fitted to it.

Where the photo saw the surface squarely, a view takes its pixels. Elsewhere it takes a colour kept
at each vertex: that of the other side of the face if that was seen, or else of what lies near. So
the few pixels at the head's outline are never drawn out into streaks.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.ndimage import distance_transform_edt, map_coordinates
from scipy.spatial import KDTree

from poseface.data.face import Image
from poseface.synthesis.bust import cheeks, close_up, scalp, swell
from poseface.synthesis.fitting import Fit
from poseface.synthesis.light import Light
from poseface.synthesis.matte import Mask, backdrop, find_person, spread_colours
from poseface.synthesis.mesh import Mesh, ramp, vertex_normals
from poseface.synthesis.morphable import Floats, Indices, MorphableModel, Pose
from poseface.synthesis.rasteriser import cover

_HIDDEN_BY_CM = (2.5, 1.5)
_SEEN_FACING = (-0.1, 0.2)
_SHARP_FACING = (0.25, 0.6)
"""Cosines of the angle to the camera, between which the photo's own pixels fade in."""
_CENTRAL_FACING = 0.4
_OUTFACED_BY = (0.35, 0.12)
"""How much more squarely the other side of a turned face must be seen, to be used instead."""
_CELL_CM = 0.75
_SMOOTHING_CELLS = (0.6,)
_FILLING_CELLS = (6, 2, 0.7)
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

    points_px = side * pose.place(mesh.vertices)
    pixels = photo.astype(np.float32)
    colours = _sample(pixels, points_px[:, 1::-1] - 0.5)
    # The model's creases are not quite where the person's are, and would be drawn beside them.
    fine = vertex_normals(mesh)
    normals = _unit(_nearby(mesh.vertices, fine, np.ones(len(fine)), _SMOOTHING_CELLS))
    facing = normals @ pose.rotation[2]
    shown = _shown(mesh, pose, points_px, person)
    twins = np.r_[_twins(model), len(shape) : len(colours)]
    # The sides of the nose are steep but narrow, so they can bear stretching.
    central = ramp(np.linalg.norm((mesh.vertices - landmarks_cm[33]) * (1, 0.5, 0.8), axis=1), 6, 3)
    sharp = shown * ramp(facing + _CENTRAL_FACING * central, *_SHARP_FACING)
    below_the_hair = ramp(mesh.vertices[:, 1] - landmarks_cm[36:48, 1].mean(), 1, -1)
    sharp *= ramp(below_the_hair * shown[twins] * (facing[twins] - facing), *_OUTFACED_BY)
    light = Light.estimated(colours, normals, pose, sharp * cheeks(mesh.vertices, landmarks_cm))
    normals = _blend(fine, _RELIEF * (1 - shown), normals).astype(np.float32)
    unlit = 1 / light.shade(normals, pose)
    hair = scalp(mesh.vertices, landmarks_cm)
    # Hair looks no darker from the side, as skin does.
    unlit += hair * (1 - unlit) * ramp(facing, 0.7, 0.3)
    colours *= unlit[:, None]

    nearby = _blend(
        _nearby(mesh.vertices, colours, hair * shown * ramp(facing, *_SEEN_FACING)),
        hair,
        _nearby(mesh.vertices, colours, (1 - hair) * sharp**3),
    )
    rest = (1 - sharp[:, None]) * _blend(colours[twins], sharp[twins], nearby)
    attributes = np.column_stack([points_px[:, :2], sharp * unlit, rest]).astype(np.float32)
    behind = backdrop(photo, person)
    # Each view reads these a column at a time.
    mesh = Mesh(np.asfortranarray(mesh.vertices, np.float64), mesh.triangles.astype(np.int32))
    normals = np.asfortranarray(normals)
    return TexturedHead(mesh, landmarks_cm, attributes, normals, light, pixels, behind)


def _depth(mesh: Mesh, pose: Pose, side: int) -> Floats:
    return cover(side * pose.place(mesh.vertices), mesh.triangles, (side, side)).depth


def _shown(mesh: Mesh, pose: Pose, points_px: Floats, person: Mask) -> Floats:
    """From 0 to 1: whether each vertex is in the photo, on the person, and behind nothing."""
    side = len(person)
    columns, rows = np.clip(points_px[:, :2], 0, side - 1).astype(int).T
    behind_cm = (_depth(mesh, pose, side)[rows, columns] - points_px[:, 2]) / (side * pose.scale)
    margin_px = _sample(
        np.asarray(distance_transform_edt(person))[..., None], points_px[:, 1::-1] - 0.5
    )
    beyond_px = np.abs(points_px[:, :2] - side / 2).max(1) - side / 2
    return ramp(behind_cm, *_HIDDEN_BY_CM) * ramp(margin_px[:, 0], 2, 5) * ramp(beyond_px, 2, -2)


def _sample(grid: Floats, places: Floats) -> Floats:
    """A grid of [..., C] values, read linearly at [V, axes] places."""
    channels = np.moveaxis(grid, -1, 0)
    return np.column_stack(
        [map_coordinates(c, places.T, order=1, mode="nearest") for c in channels]
    )


def _blend(first: Floats, share: Floats, second: Floats) -> Floats:
    return second + share[:, None] * (first - second)


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6))


def _nearby(
    vertices: Floats, values: Floats, trust: Floats, reaches: tuple[float, ...] = _FILLING_CELLS
) -> Floats:
    """Each vertex's mean of the trusted [V, 3] values that lie near it in space."""
    places = (vertices - vertices.min(0)) / _CELL_CM
    cells = tuple(places.round().astype(int).T)
    shape = tuple(int(axis.max()) + 1 for axis in cells)
    flat, trust = np.ravel_multi_index(cells, shape), trust + 1e-9
    sums = [np.bincount(flat, trust * each, np.prod(shape)) for each in (*values.T, 1)]
    grid = np.stack(sums, -1).reshape(*shape, 4)
    # A cell counts once however many vertices it has, or dense eyes and ears would tint the rest.
    means = grid[..., :3] / np.maximum(grid[..., 3:], 1e-12)
    return _sample(spread_colours(means, np.minimum(grid[..., 3], 1), reaches), places)


@lru_cache(4)
def _twins(model: MorphableModel) -> Indices:
    """For each vertex, the one that faces it across the midline."""
    mirrored = model.mean.copy()
    mirrored[:, 0] = 2 * model.mean[model.landmarks, 0].mean() - mirrored[:, 0]
    return np.asarray(KDTree(model.mean).query(mirrored)[1])
