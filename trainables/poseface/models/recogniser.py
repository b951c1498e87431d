"""A face recogniser in an ONNX file, by InsightFace's convention. It needs no torch."""

import math
import os

import numpy as np
from numpy.typing import NDArray

from poseface.data.face import CROP_PX
from poseface.data.selection import Pixels
from poseface.data.threads import CORES, in_threads
from poseface.errors import InputError
from poseface.location import Location

_GPU = "CUDAExecutionProvider"
_PROVIDERS = (_GPU, "CPUExecutionProvider")
_FACES_IN_CACHE = 4


class Recogniser:
    """Float RGB [batch, 3, H, W] in [-1, 1] to an embedding.

    On a CPU, each thread runs the whole model on a few faces, which stay in its core's cache.
    """

    def __init__(self, file: Location, threads: int = CORES) -> None:
        # ONNX Runtime reports usage to its maker unless this is set when it loads.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        if not file.is_file():
            raise InputError(f"The model {file} does not exist.")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        providers = [name for name in _PROVIDERS if name in onnxruntime.get_available_providers()]
        try:
            self._session = onnxruntime.InferenceSession(file.read_bytes(), options, providers)
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise InputError(f"{file} is not a usable ONNX model: {error}") from error
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        shape = [side if isinstance(side, int) else None for side in inputs[0].shape]
        takes_images = len(shape) == 4 and shape[0] in (None, 1) and shape[1] == 3
        if not (
            takes_images and inputs[0].type == "tensor(float)" and len(inputs) == len(outputs) == 1
        ):
            raise InputError(
                f"{file} is not a recogniser. It must map float [batch, 3, H, W] to one output, "
                f"but takes {inputs[0].type} {inputs[0].shape} and has {len(outputs)} outputs."
            )
        self._file = file
        self._input = inputs[0].name
        on_gpu = _GPU in self._session.get_providers()
        self._threads = 1 if on_gpu else threads
        self._most_faces = shape[0] or (math.inf if on_gpu else _FACES_IN_CACHE)
        self.size: tuple[int, int] = (shape[2] or CROP_PX, shape[3] or CROP_PX)

    def __call__(self, pixels: Pixels) -> NDArray[np.float32]:
        """[faces, features]."""
        step = int(min(self._most_faces, math.ceil(len(pixels) / self._threads)))
        batches = (pixels[start : start + step] for start in range(0, len(pixels), step))
        embeddings = np.concatenate(list(in_threads(self._run, batches, self._threads)))
        if not np.isfinite(embeddings).all():
            raise InputError(f"{self._file} gives embeddings that are not finite numbers.")
        return embeddings

    def _run(self, pixels: Pixels) -> NDArray[np.float32]:
        images = pixels.transpose(0, 3, 1, 2).astype(np.float32, order="C") / 127.5 - 1
        (output,) = self._session.run(None, {self._input: images})
        return np.asarray(output, np.float32).reshape(len(pixels), -1)
