"""Reads ICT-FaceKit (Li et al., 2020) as its makers publish it: an OBJ file for each mode."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from poseface.data.threads import in_threads
from poseface.errors import InputError
from poseface.location import Location
from poseface.synthesis.morphable import IDENTITY_MODES, Floats

NEUTRAL = "generic_neutral_mesh.obj"
KEPT_VERTICES = np.r_[0:11248, 21451:22221, 23021:23791]
"""The face, head and neck, and each eye's outer surface. Teeth, lashes and the like are left."""

# fmt: off
EXPRESSIONS = (
    *((name,) for name in (
        "jawOpen", "jawForward", "jawLeft", "jawRight", "mouthFunnel", "mouthPucker", "mouthLeft",
        "mouthRight", "mouthRollLower", "mouthRollUpper", "mouthShrugLower", "mouthShrugUpper",
        "mouthSmile_L", "mouthSmile_R", "eyeBlink_L", "eyeBlink_R",
    )),
    *((f"{name}_L", f"{name}_R") for name in (
        "browDown", "browInnerUp", "browOuterUp", "cheekPuff", "cheekSquint", "eyeSquint",
        "eyeWide", "mouthDimple", "mouthFrown", "mouthLowerDown", "mouthStretch", "mouthUpperUp",
        "noseSneer",
    )),
)
"""The blend shapes that each of the 29 modes sums."""
# fmt: on


def read_ict_folder(folder: Location) -> dict[str, NDArray[Any]]:
    """The arrays of the npz form, from `FaceXModel` or the folder that holds it."""
    if (folder / "FaceXModel").exists():
        folder /= "FaceXModel"
    mean = _positions(folder / NEUTRAL)

    def offsets(names: tuple[str, ...]) -> Floats:
        return np.asarray(sum(_positions(folder / f"{name}.obj") - mean for name in names))

    identities = [(f"identity{number:03}",) for number in range(IDENTITY_MODES)]
    triangles = _renumbered(_triangles(folder / NEUTRAL))
    return {
        "mean": mean,
        "identity": np.array(list(in_threads(offsets, identities))),
        "expression": np.array(list(in_threads(offsets, EXPRESSIONS))),
        "triangles": triangles[(triangles >= 0).all(1)],
        "landmarks": _renumbered(_landmarks(folder / "vertex_indices.json")),
    }


def _read(file: Location) -> bytes:
    if not file.is_file():
        raise InputError(f"{file.parent} is not ICT-FaceKit's folder: it lacks {file.name}.")
    return file.read_bytes()


def _records(file: Location, kind: bytes) -> list[list[bytes]]:
    return [line.split()[1:] for line in _read(file).splitlines() if line.startswith(kind + b" ")]


def _renumbered(vertices: NDArray[np.intp]) -> NDArray[np.intp]:
    """-1 for a vertex that is not kept."""
    return np.where(np.isin(vertices, KEPT_VERTICES), np.searchsorted(KEPT_VERTICES, vertices), -1)


def _positions(file: Location) -> Floats:
    try:
        return np.array(_records(file, b"v"), np.float32)[KEPT_VERTICES, :3]
    except (ValueError, IndexError):
        raise InputError(f"{file} must hold all of the mesh's vertices, as numbers.") from None


def _triangles(file: Location) -> NDArray[np.intp]:
    try:
        polygons = [[int(c.partition(b"/")[0]) - 1 for c in row] for row in _records(file, b"f")]
    except ValueError:
        raise InputError(f"{file} must give its polygons' corners as vertex numbers.") from None
    fans = [(p[0], p[i - 1], p[i]) for p in polygons for i in range(2, len(p))]
    return np.array(fans, np.intp).reshape(-1, 3)


def _landmarks(file: Location) -> NDArray[np.intp]:
    try:
        return np.array(json.loads(_read(file))["idx_to_landmark_verts"][:68], np.intp)
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{file} must list the landmarks as `idx_to_landmark_verts`.") from None
