"""The input convention of a recogniser's file: how it wants its images."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from poseface.settings import Settings

RANGES: dict[str, tuple[ArrayLike, ArrayLike]] = {
    "-1..1": (127.5, 127.5),
    "0..255": (0, 1),
    "0..1": (0, 255),
    "imagenet": ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
    "-128..127": (127.5, 1),
}
"""What is subtracted from 8-bit red, green and blue, and what they are then divided by."""
_LUMA = (0.299, 0.587, 0.114)


class Convention(Settings):
    """Whatever is `auto` is worked out from the file and from the faces."""

    input_range: Literal["auto", "-1..1", "0..255", "0..1", "imagenet", "-128..127"] = "auto"
    """The range of pixel values that a recogniser's file expects. `imagenet` means normalised by
    ImageNet's mean and standard deviation. `auto` picks the range that best tells your faces
    apart."""
    input_channels: Literal["auto", "rgb", "bgr", "grey"] = "auto"
    """The order of the colour channels that a recogniser's file expects."""
    input_layout: Literal["auto", "nchw", "nhwc"] = "auto"
    """Whether an ONNX recogniser expects channels first (`nchw`) or channels last (`nhwc`)."""
    output: str = "auto"
    """The name of the output that holds the embedding, for an ONNX recogniser that has several
    outputs."""

    def stated(self) -> dict[str, str]:
        return self.model_dump(include=set(Convention.model_fields), exclude_defaults=True)

    def over(self, other: "Convention") -> "Convention":
        """The other, with whatever this one states."""
        return other.model_copy(update=self.stated())

    def affine(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The [channels, 3] matrix and the offsets that turn RGB in [-1, 1] into this input."""
        mean, scale = np.broadcast_arrays(*RANGES.get(self.input_range, RANGES["-1..1"]), _LUMA)[:2]
        mixes = {"bgr": np.eye(3)[::-1], "grey": np.array([_LUMA])}
        mix = mixes.get(self.input_channels, np.eye(3))
        return np.float32(mix * 127.5 / scale), np.float32(mix @ ((127.5 - mean) / scale))  # type: ignore[return-value]

    @property
    def is_standard(self) -> bool:
        """Whether the pixel values are those that posetune's own models take."""
        return self.input_range in ("auto", "-1..1") and self.input_channels in ("auto", "rgb")

    def __str__(self) -> str:
        return f"{self.input_channels.upper()} in the range {self.input_range}"


AUTO = Convention()
