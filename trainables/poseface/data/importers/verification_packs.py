"""InsightFace's `.bin` packs: a pickle of encoded images, and of whether each two are one person.

A pickle can call anything. Here the few names that real packs use lead to inert stand-ins, and
every other name is refused, so nothing that the file names is imported or run.
"""

import hashlib
import io
import pickle
from typing import Any

import numpy as np

from poseface.data.importers.dataset import DataSet, Photo
from poseface.data.importers.files import read_list
from poseface.data.pair_lists import Pair
from poseface.errors import InputError
from poseface.location import Location

_FOLDS = 10


def read_verification_pack(file: Location) -> DataSet:
    data = read_list(file)
    try:
        images, flags = _InertUnpickler(io.BytesIO(data), encoding="bytes").load()
        images, same = [_image(each) for each in _list(images)], _flags(flags)
    except Exception as error:  # A damaged pickle can raise any kind.
        cause = str(error)[:200] or "it is cut short or damaged"
        raise InputError(f"{file} is not a verification pack: {cause}.") from None
    if len(images) != 2 * len(same) or len(same) < 2:
        raise InputError(f"{file} has {len(images)} images for {len(same)} pairs.")

    sources = [f"{file.name}#{number}" for number in range(len(images))]
    # A pack names nobody. All that is known is that two images of a pair are one person, or not.
    photos = [
        Photo(source, str(number - number % 2 * same[number // 2]))
        for number, source in enumerate(sources)
    ]
    protocol = file.name.rpartition(".")[0]
    pairs = [
        Pair(protocol, fold, sources[2 * number], sources[2 * number + 1], same[number])
        for fold, numbers in enumerate(np.array_split(np.arange(len(same)), _FOLDS))
        for number in numbers
    ]
    by_source = dict(zip(sources, images, strict=True))
    name = f"{file.name}, sha256 {hashlib.sha256(data).hexdigest()[:16]}"
    return DataSet(photos, lambda photo: (photo, by_source[photo.source]), name, pairs, True)


class _Array:
    """Stands in for a NumPy array or scalar, and holds its bytes."""

    def __init__(self, data: object = None) -> None:
        self.data = data

    def __setstate__(self, state: tuple[object, ...]) -> None:
        self.data = state[-1]


# The unpickler in C would fill gigabytes of memory for one large number in a damaged file.
class _InertUnpickler(pickle._Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        match module.partition(".")[0], name:
            case "numpy", "_reconstruct" | "ndarray" | "dtype":
                return lambda *_: _Array()
            case "numpy", "_frombuffer":
                return lambda data, *_: _Array(data)
            case "numpy", "scalar":
                return lambda _, data: _Array(data)
            case "_codecs", "encode":  # How Python 3 writes bytes for Python 2.
                return lambda text, _: str.encode(text, "latin-1")
            case "builtins" | "__builtin__", "bytes":
                return lambda: b""
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}, which no pack needs")


def _list(value: object) -> list[Any] | tuple[Any, ...]:
    if isinstance(value, list | tuple):
        return value
    raise ValueError("it must hold a list of images and a list of flags")


def _image(value: object) -> bytes:
    if isinstance(data := value.data if isinstance(value, _Array) else value, bytes | bytearray):
        return bytes(data)
    raise ValueError("one of its images is not an encoded file")


def _flags(value: object) -> list[bool]:
    flags = list(_image(value)) if isinstance(value, _Array) else _list(value)
    flags = [int.from_bytes(_image(f), "little") if isinstance(f, _Array) else f for f in flags]
    if not all(isinstance(flag, int) and flag in (0, 1) for flag in flags):
        raise ValueError("one of its flags is neither true nor false")
    return list(map(bool, flags))
