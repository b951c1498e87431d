"""Reads a morphable model from the user's files. docs/synthesis.md gives the npz form."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from poseface.errors import InputError
from poseface.location import Location
from poseface.synthesis.head import procedural_head
from poseface.synthesis.ict import read_ict_folder
from poseface.synthesis.morphable import EXPRESSION_MODES, IDENTITY_MODES, Floats, MorphableModel
from poseface.synthesis.settings import PROCEDURAL

Arrays = Mapping[str, NDArray[Any]]

_REQUIRED = ("mean", "identity", "expression", "triangles", "landmarks")
_OPTIONAL = ("signed_expression",)
_EYE_CORNERS_APART_CM = (6, 13)


def load_model(name: str) -> MorphableModel:
    """`procedural`, or the path or URL of an npz file or of ICT-FaceKit's folder."""
    if name == PROCEDURAL:
        return procedural_head()
    if not (place := Location.of(name)).exists():
        raise InputError(f"The shape model {place} does not exist.")
    arrays = _read_npz(place) if place.is_file() else read_ict_folder(place)
    try:
        return _checked(arrays)
    except ValueError as error:
        raise InputError(f"{place} is not a usable shape model: {error}.") from None


def _read_npz(file: Location) -> Arrays:
    try:
        archive = zipfile.ZipFile(io.BytesIO(file.read_bytes()))
    except zipfile.BadZipFile:
        raise InputError(
            f"{file} is not an npz file, or is cut short. Give one, or ICT-FaceKit's folder."
        ) from None
    arrays = {}
    for name in (*_REQUIRED, *_OPTIONAL):
        if f"{name}.npy" in archive.namelist():
            try:
                stored = io.BytesIO(archive.read(f"{name}.npy"))
                arrays[name] = np.lib.format.read_array(stored, allow_pickle=False)
            except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
                raise InputError(f"The array `{name}` of {file} cannot be read: {error}") from None
    return arrays


def _checked(arrays: Arrays) -> MorphableModel:
    if missing := [name for name in _REQUIRED if name not in arrays]:
        raise ValueError(f"it lacks the array `{'`, `'.join(missing)}`")
    mean = _numbers(arrays, "mean", ("V", 3))
    identity = _numbers(arrays, "identity", ("modes", len(mean), 3))
    expression = _numbers(arrays, "expression", ("modes", len(mean), 3))
    signed = arrays.get("signed_expression", np.array(False))
    if signed.shape or signed.dtype != bool:
        raise ValueError("`signed_expression` must be one boolean")
    parts = (
        mean,
        _first(identity, IDENTITY_MODES),
        _first(expression, EXPRESSION_MODES),
        _vertex_numbers(arrays, "triangles", ("T", 3), len(mean)),
        _vertex_numbers(arrays, "landmarks", (68,), len(mean)),
    )
    name = hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()[:16]
    model = MorphableModel(*parts, name, bool(signed))
    _check_conventions(model)
    return model


def _shaped(arrays: Arrays, name: str, shape: tuple[int | str, ...]) -> NDArray[Any]:
    found = arrays[name].shape
    sides = zip(shape, found, strict=False)
    if len(found) != len(shape) or any(isinstance(a, int) and a != b for a, b in sides):
        raise ValueError(f"`{name}` must be [{', '.join(map(str, shape))}], not {list(found)}")
    return arrays[name]


def _numbers(arrays: Arrays, name: str, shape: tuple[int | str, ...]) -> Floats:
    array = _shaped(arrays, name, shape)
    if array.dtype.kind not in "fiu" or not (np.abs(array) <= np.finfo(np.float32).max).all():
        raise ValueError(f"`{name}` must hold finite numbers")
    return np.ascontiguousarray(array, np.float32)


def _vertex_numbers(
    arrays: Arrays, name: str, shape: tuple[int | str, ...], vertices: int
) -> NDArray[np.int32]:
    array = _shaped(arrays, name, shape)
    if array.dtype.kind not in "iu" or not array.size or array.min() < 0 or array.max() >= vertices:
        raise ValueError(f"`{name}` must hold integers from 0 to {vertices - 1}")
    return np.ascontiguousarray(array, np.int32)


def _first(modes: Floats, count: int) -> Floats:
    """A model with fewer modes gains some that do nothing."""
    return np.pad(modes[:count], ((0, max(0, count - len(modes))), (0, 0), (0, 0)))


def _check_conventions(model: MorphableModel) -> None:
    points = model.mean[model.landmarks]
    across, up, out = points[45] - points[36], points[27] - points[8], points[30] - points[27]
    if not all((across[0] > np.abs(across[1:]).sum(), up[1] > abs(up[2]), out[2] > 0)):
        raise ValueError(
            "`mean` must have x to the image's right, y up and z out of the face, with `landmarks` "
            "in iBUG's order"
        )
    if not _EYE_CORNERS_APART_CM[0] < across[0] < _EYE_CORNERS_APART_CM[1]:
        raise ValueError(
            f"`mean` must be in centimetres, but its eyes' outer corners are {across[0]:g} apart"
        )
    for name, modes in (("identity", model.identity), ("expression", model.expression)):
        if (furthest := np.abs(modes).max()) > across[0]:
            raise ValueError(
                f"`{name}` must hold offsets from the mean in centimetres, but one is {furthest:g}"
            )
    a, b, c = model.mean[model.triangles[np.isin(model.triangles, model.landmarks[17:]).any(1)].T]
    if np.cross(b - a, c - a)[:, 2].sum() <= 0:
        raise ValueError("`triangles` must run counter-clockwise, seen from outside")
