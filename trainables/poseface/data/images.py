"""A table's stored crops to pixels and back."""

import cv2
import numpy as np

from poseface.data.face import Image
from poseface.errors import InputError


def decode(data: bytes, name: str) -> Image:
    """`name` is for the error."""
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB) if data else None
    if image is None:
        raise InputError(f"{name} is not a readable image.")
    return np.asarray(image, np.uint8)


def encode(image: Image) -> bytes:
    """A PNG, so that storing a crop loses nothing."""
    return cv2.imencode(".png", cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1].tobytes()


def resize(image: Image, height: int, width: int) -> Image:
    """Shrink by area averaging, or enlarge bilinearly."""
    method = cv2.INTER_AREA if image.shape[0] > height else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, (width, height), interpolation=method), np.uint8)


def fitted(image: Image, height: int, width: int) -> Image:
    """At this height, with its sides trimmed or extended evenly, so that the face keeps its shape.

    The 112 × 96 template is the 112 px one less 8 px on each side.
    """
    scaled = resize(image, height, max(1, round(image.shape[1] * height / image.shape[0])))
    if (spare := scaled.shape[1] - width) == 0:
        return scaled
    return scaled[:, (np.arange(width) + spare // 2).clip(0, scaled.shape[1] - 1)]
