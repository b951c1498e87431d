"""Runs a face recogniser's file: an ONNX model, which needs no torch, or an iResNet checkpoint."""

import hashlib
import math
import os
import re
from abc import ABC, abstractmethod
from contextlib import suppress
from itertools import product
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from poseface.data.face import CROP_PX
from poseface.data.selection import Pixels
from poseface.data.threads import CORES, in_threads
from poseface.errors import InputError
from poseface.location import Location
from poseface.models.convention import AUTO, RANGES, Convention

Floats = NDArray[np.float32]

CHECKPOINTS = (".pth", ".pt")
_GPU = "CUDAExecutionProvider"
_FACES_IN_CACHE = 4
_TYPES = {"float": np.float32, "float16": np.float16, "double": np.float64, "uint8": np.uint8}
_LIKE_AN_EMBEDDING = re.compile("emb|feat|fc1", re.IGNORECASE)
_FEWEST_FEATURES = 16


def model_file(name: str | os.PathLike[str]) -> Location:
    """A link stays a link, as a hub's cache has the suffix and the weights beside the link."""
    if "://" in os.fspath(name) or not (path := PurePath(name)).suffix:
        return Location.of(name)
    return Location.of(path.parent) / path.name


def model_files(file: Location) -> list[Location]:
    """The file, and any beside it that hold its weights."""
    if not file.name.lower().endswith(".onnx"):
        return [file]
    from poseface.models.onnx_files import weight_files

    return [file, *weight_files(file)]


def model_bytes(file: Location) -> bytes:
    """The model as one file."""
    if len(model_files(file)) == 1:
        return file.read_bytes()
    from poseface.models.onnx_files import read_onnx

    return bytes(read_onnx(file).SerializeToString(deterministic=True))


def model_hash(file: Location) -> str:
    return hashlib.sha256(model_bytes(file)).hexdigest()


def open_recogniser(file: Location, threads: int = CORES, side_px: int = CROP_PX) -> "Recogniser":
    """`side_px` is for a checkpoint, which does not say."""
    if not file.is_file():
        raise InputError(f"The model {file} does not exist.")
    if file.name.lower().endswith(CHECKPOINTS):
        return _Checkpoint(file, side_px)
    return OnnxRecogniser(file, threads)


class Recogniser(ABC):
    file: Location
    conventions: list[Convention]
    """Those that the file allows. The likeliest is first, and stands in for anything `auto`."""

    def __call__(self, pixels: Pixels, stated: Convention = AUTO) -> Floats:
        """[faces, features]."""
        return self.checked(self._embed(pixels, stated.over(self.conventions[0])))

    def checked(self, embeddings: Floats) -> Floats:
        if not np.isfinite(embeddings).all():
            raise InputError(f"{self.file} gives embeddings that are not finite numbers.")
        return embeddings

    @abstractmethod
    def size(self, stated: Convention = AUTO) -> tuple[int, int]:
        """The input's height and width."""

    @abstractmethod
    def _embed(self, pixels: Pixels, convention: Convention) -> Floats: ...


def _fed(pixels: Pixels, convention: Convention) -> Floats:
    """[faces, height, width, channels]."""
    images = pixels.astype(np.float32) / 127.5 - 1
    matrix, offsets = convention.affine()
    return images if convention.is_standard else images @ matrix.T + offsets


class _Checkpoint(Recogniser):
    def __init__(self, file: Location, side_px: int) -> None:
        from poseface.models.iresnet import load_iresnet

        self.file, self._side_px, self._net = file, side_px, load_iresnet(file, side_px).eval()
        self.conventions = _conventions(["nchw"], ["features"], ["rgb", "bgr"], [*RANGES])

    def size(self, stated: Convention = AUTO) -> tuple[int, int]:
        return self._side_px, self._side_px

    def _embed(self, pixels: Pixels, convention: Convention) -> Floats:
        import torch

        with torch.inference_mode():
            images = torch.from_numpy(_fed(pixels, convention)).permute(0, 3, 1, 2)
            return np.asarray(self._net(images).numpy())


class OnnxRecogniser(Recogniser):
    """On a CPU, each thread runs the whole model on a few faces, which stay in its core's cache."""

    def __init__(self, file: Location, threads: int = CORES, gpu: int | None = None) -> None:
        from poseface.models.onnx_files import STANDARD, range_by_graph, read_onnx

        self.file, model = file, read_onnx(file)
        self._session = new_session(model.SerializeToString(), file, gpu)
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        image = next(iter(inputs), None)
        self._type = image and _TYPES.get(image.type.removeprefix("tensor(")[:-1])
        self._shape = _sides(image) if image else []
        layouts = [
            layout
            for layout, axis in (("nchw", 1), ("nhwc", 3))
            if len(self._shape) == 4 and self._shape[axis] in (1, 3, None)
        ]
        layouts.sort(key=lambda layout: self._shape[layout.index("c")] is None)
        shapes = {
            each.name: _sides(each) for each in outputs if re.search("float|double", each.type)
        }
        if len(shapes) > 1 and layouts and self._type:
            shapes = self._real_shapes([*shapes], layouts[0]) or shapes
        names = [name for name in shapes if len(shapes) == 1 or _is_flat(shapes[name])]
        names.sort(key=lambda name: _unlike_an_embedding(name, shapes[name]))
        if not (len(inputs) == 1 and self._type and layouts and names):
            takes = ", ".join(f"{each.type} {each.shape}" for each in inputs)
            gives = ", ".join(f"{each.type} {each.shape}" for each in outputs[:3])
            raise InputError(
                f"{file} is not a recogniser. It must map one batch of images to a vector for "
                f"each, but takes {takes} and gives {gives}."
            )
        grey = self._shape[layouts[0].index("c")] == 1
        ranges = ["0..255"] if self._type == np.uint8 else [range_by_graph(model), *RANGES]
        self.conventions = _conventions(
            layouts, names, ["grey"] if grey else ["rgb", "bgr"], ranges
        )
        if any(entry.key == STANDARD for entry in model.metadata_props):
            self.conventions = _conventions(["nchw"], names[:1], ["rgb"], ["-1..1"])
        self.is_on_a_gpu = on_gpu = _GPU in self._session.get_providers()
        self._threads = 1 if on_gpu else threads
        self._most_faces = math.inf if on_gpu else _FACES_IN_CACHE
        self._batch_size: int | None = self._shape[0]
        self._tried_batches = bool(self._batch_size)

    def _real_shapes(self, names: list[str], layout: str) -> dict[str, list[Any]]:
        """Graphs often leave them out."""
        usual = {"n": 1, "c": 3, "h": CROP_PX, "w": CROP_PX}
        shape = [side or usual[axis] for side, axis in zip(self._shape, layout, strict=True)]
        feed = {self._session.get_inputs()[0].name: np.zeros(shape, self._type)}
        with suppress(Exception):  # A real run says what is wrong.
            return {
                n: [*v.shape] for n, v in zip(names, self._session.run(names, feed), strict=True)
            }
        return {}

    def size(self, stated: Convention = AUTO) -> tuple[int, int]:
        layout = stated.over(self.conventions[0]).input_layout
        height, width = (self._shape[layout.index(axis)] or CROP_PX for axis in "hw")
        return height, width

    def batch_size(self, convention: Convention) -> int | None:
        """The one size that works, or `None` for any. A graph may declare any, and need one."""
        if not self._tried_batches:
            shape = (2, *self.size(convention), 3)
            two = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
            apart = np.concatenate([self._run(one[None], convention) for one in two])
            try:
                works = agree(self._run(two, convention), apart)
            except InputError:
                works = False
            self._batch_size, self._tried_batches = None if works else 1, True
        return self._batch_size

    def _embed(self, pixels: Pixels, convention: Convention) -> Floats:
        even = int(min(self._most_faces, math.ceil(len(pixels) / self._threads)))
        step = self.batch_size(convention) or even
        batches = (pixels[start : start + step] for start in range(0, len(pixels), step))
        found = in_threads(lambda batch: self._run(batch, convention), batches, self._threads)
        return np.concatenate(list(found))

    def _run(self, pixels: Pixels, convention: Convention) -> Floats:
        count = self._batch_size or len(pixels)
        images = _fed(np.resize(pixels, (count, *pixels.shape[1:])), convention)
        images = images.transpose(0, 3, 1, 2) if convention.input_layout == "nchw" else images
        images = images.round() if self._type == np.uint8 else images
        feed = {self._session.get_inputs()[0].name: np.ascontiguousarray(images, self._type)}
        try:
            (output,) = self._session.run([convention.output], feed)
            rows: Floats = np.atleast_2d(output).astype(np.float32)
            return rows.reshape(count, rows[0].size)[: len(pixels)]
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise InputError(f"{self.file} cannot run on {list(images.shape)}: {error}") from None


def new_session(model: bytes, file: Location, gpu: int | None = None) -> Any:
    # ONNX Runtime reports usage to its maker unless this is set when it loads.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    providers: list[Any] = ["CPUExecutionProvider"]
    if gpu is not None and _GPU in onnxruntime.get_available_providers():
        providers.insert(0, (_GPU, {"device_id": gpu, "use_tf32": 0}))
    try:
        return onnxruntime.InferenceSession(model, options, providers)
    except Exception as error:
        raise InputError(f"{file} is not a usable ONNX model: {error}") from error


def agree(found: Floats, expected: Floats) -> bool:
    """To within the rounding of float16."""
    tolerance = 0.01 * np.abs(expected).max()
    return found.shape == expected.shape and np.allclose(found, expected, 0, tolerance)


def _conventions(*choices: list[str]) -> list[Convention]:
    names = ("input_layout", "output", "input_channels", "input_range")
    every = dict.fromkeys(product(*choices))
    return [Convention.model_validate(dict(zip(names, each, strict=True))) for each in every]


def _sides(value: Any) -> list[Any]:
    return [side if isinstance(side, int) and side > 0 else None for side in value.shape or ()]


def _is_flat(sides: list[Any]) -> bool:
    """A detector gives a list of boxes for each image, which has three axes."""
    return len(sides) != 3 or sides[1] == 1


def _unlike_an_embedding(name: str, sides: list[Any]) -> tuple[bool, bool, bool]:
    is_a_map = sum(side != 1 for side in sides[1:]) > 1
    is_narrow = math.prod(side or _FEWEST_FEATURES for side in sides[1:]) < _FEWEST_FEATURES
    return is_narrow, is_a_map, not _LIKE_AN_EMBEDDING.search(name)
