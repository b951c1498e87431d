"""A face recogniser in an ONNX file, by InsightFace's convention. It needs no torch."""

import os

import numpy as np
from numpy.typing import NDArray

from poseface.data.face import CROP_PX
from poseface.data.selection import Pixels
from poseface.errors import InputError
from poseface.location import Location

_PROVIDERS = ("CUDAExecutionProvider", "CPUExecutionProvider")


class Recogniser:
    """Float RGB [batch, 3, H, W] in [-1, 1] to an embedding. `threads=0` uses every core."""

    def __init__(self, file: Location, threads: int = 0) -> None:
        # ONNX Runtime reports usage to its maker unless this is set when it loads.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        if not file.is_file():
            raise InputError(f"The model {file} does not exist.")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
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
        self._one_at_a_time = shape[0] == 1
        self.size: tuple[int, int] = (shape[2] or CROP_PX, shape[3] or CROP_PX)

    def __call__(self, pixels: Pixels) -> NDArray[np.float32]:
        """[faces, features]."""
        images = pixels.transpose(0, 3, 1, 2).astype(np.float32, order="C") / 127.5 - 1
        batches = images[:, None] if self._one_at_a_time else [images]
        outputs = [self._session.run(None, {self._input: batch})[0] for batch in batches]
        embeddings = np.concatenate(outputs).reshape(len(pixels), -1).astype(np.float32)
        if not np.isfinite(embeddings).all():
            raise InputError(f"{self._file} gives embeddings that are not finite numbers.")
        return embeddings
