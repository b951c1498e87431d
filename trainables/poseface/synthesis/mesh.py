"""Small tools for sculpting and painting meshes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np

from poseface.synthesis.morphable import Floats, Indices


class Mesh(NamedTuple):
    """A surface."""

    vertices: Floats
    """[V, 3]."""
    triangles: Indices
    """[T, 3], counter-clockwise from outside."""


def grid_mesh(grid: Floats, *, closed: bool = True) -> Mesh:
    """The surface through [rows, columns, 3] points, which run down and right from outside.

    `closed` joins the last column to the first.
    """
    index = np.arange(grid.size // 3, dtype=np.int32).reshape(grid.shape[:2])
    if closed:
        index = np.hstack([index, index[:, :1]])
    a, b, c, d = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
    return Mesh(grid.reshape(-1, 3), np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3))


def join(*meshes: Mesh) -> Mesh:
    """One mesh, with the vertices in the order given."""
    vertices, triangles, start = [], [], 0
    for mesh in meshes:
        vertices.append(mesh.vertices)
        triangles.append(mesh.triangles + start)
        start += len(mesh.vertices)
    return Mesh(np.concatenate(vertices), np.concatenate(triangles))


def ramp(value: Floats, start: float, end: float) -> Floats:
    """Goes smoothly from 0 at `start` to 1 at `end`, which may be the smaller."""
    t: Floats = np.clip((value - start) / (end - start), 0, 1)
    return t * t * (3 - 2 * t)


def blob(points: Floats, centre: Sequence[float], radii: Sequence[float]) -> Floats:
    """A Gaussian over `points` [V, 3] that is 1 at `centre`. Given x and y alone, it ignores z."""
    axes = zip(points.T, centre, radii, strict=False)
    weights: Floats = np.exp(-sum(((axis - at) / radius) ** 2 for axis, at, radius in axes))
    return weights


def vertex_normals(mesh: Mesh) -> Floats:
    """Outward unit vectors, [V, 3], with each triangle weighted by its area."""
    normals = np.zeros(mesh.vertices.shape, np.float32)
    _fill_normals(np.ascontiguousarray(mesh.vertices, np.float32), mesh.triangles, normals)
    return normals


@numba.njit(cache=True, nogil=True)
def _fill_normals(points: Floats, triangles: Indices, normals: Floats) -> None:
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
            cross = (points[b, j] - points[a, j]) * (points[c, k] - points[a, k])
            cross -= (points[b, k] - points[a, k]) * (points[c, j] - points[a, j])
            normals[a, i] += cross
            normals[b, i] += cross
            normals[c, i] += cross
    for v in range(len(normals)):
        length = math.sqrt(normals[v, 0] ** 2 + normals[v, 1] ** 2 + normals[v, 2] ** 2)
        if length > 0:
            for i in range(3):
                normals[v, i] /= length
