"""Crops a photo to the 112 px five-point template that InsightFace's recognisers expect."""

import threading
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from poseface.data.face import CROP_PX, Image
from poseface.data.images import resize
from poseface.errors import InputError
from poseface.location import Location

Points = NDArray[np.float64]
"""Pixels, [points, 2], x then y."""

TEMPLATE: Points = np.array(
    [
        (38.2946, 51.6963),  # the eye on the image's left
        (73.5318, 51.5014),
        (56.0252, 71.7366),  # nose
        (41.5493, 92.3655),  # mouth corners
        (70.7299, 92.2041),
    ]
)
_DETECTION_PX = 320
_MIN_CONFIDENCE = 0.5
_CROP_PER_BOX = 1.3


class Box(NamedTuple):
    """A tight box around a face, in pixels."""

    centre_x: float
    centre_y: float
    width: float
    height: float


class Detector:
    """YuNet (Wu et al., 2023), through OpenCV. Threads may share one."""

    def __init__(self, file: Location) -> None:
        if not file.is_file():
            raise InputError(f"The detector {file} does not exist.")
        self._weights = np.frombuffer(file.read_bytes(), np.uint8)
        self._per_thread = threading.local()
        # OpenCV 5 prints a warning about its own graph engine for every network that it builds.
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
        try:
            self.five_points(np.zeros((_DETECTION_PX, _DETECTION_PX, 3), np.uint8))
        except cv2.error as error:
            raise InputError(f"{file} is not a YuNet face detector in ONNX form.") from error

    def five_points(self, photo: Image) -> Points | None:
        """Eyes, nose and mouth corners of the most prominent face, or `None` if there is none."""
        if not hasattr(self._per_thread, "net"):
            self._per_thread.net = cv2.FaceDetectorYN.create(
                "onnx", self._weights, np.empty(0, np.uint8), (1, 1), _MIN_CONFIDENCE
            )
        shrink = min(1, _DETECTION_PX / max(photo.shape[:2]))
        height, width = (max(1, round(side * shrink)) for side in photo.shape[:2])
        self._per_thread.net.setInputSize((width, height))
        small = cv2.cvtColor(resize(photo, height, width), cv2.COLOR_RGB2BGR)
        _, found = self._per_thread.net.detect(small)
        if found is None:
            return None
        # A row is left, top, width, height, the five points and a confidence.
        face = found[np.argmax(found[:, 3] * found[:, 14])]
        return np.asarray(face[4:14].reshape(5, 2) / shrink, np.float64)


def align(photo: Image, detector: Detector | None, box: Box | None) -> tuple[Image, str]:
    """The crop, and what placed it. A face that the detector misses is hard, so it is kept."""
    points = detector.five_points(photo) if detector else None
    if points is not None:
        return _warp(photo, similarity(points, TEMPLATE)), "detector"
    if box is not None:
        side = max(box.width, box.height) * _CROP_PER_BOX
        return _square(photo, box.centre_x, box.centre_y, side), "box"
    height, width = photo.shape[:2]
    return _square(photo, width / 2, height / 2, min(height, width)), "centre"


def similarity(source: Points, target: Points) -> NDArray[np.float64]:
    """The [2, 3] rotation, scale and shift that takes `source` nearest to `target`."""
    # As complex numbers, a similarity is a straight line: target = a * source + b.
    a, b = np.polyfit(source @ (1, 1j), target @ (1, 1j), deg=1)
    return np.array([(a.real, -a.imag, b.real), (a.imag, a.real, b.imag)])


def _square(photo: Image, centre_x: float, centre_y: float, side: float) -> Image:
    corners = np.array([(0.0, 0.0), (1.0, 1.0)])
    return _warp(
        photo, similarity((corners - 0.5) * side + (centre_x, centre_y), corners * CROP_PX)
    )


def _warp(photo: Image, transform: NDArray[np.float64]) -> Image:
    # Sampling a large photo straight down to the crop would alias, so warp larger and average.
    factor = int(np.clip(np.ceil(1 / np.hypot(*transform[:, 0])), 1, 16))
    larger = transform * factor
    larger[:, 2] += (factor - 1) / 2
    warped = cv2.warpAffine(photo, larger, (CROP_PX * factor,) * 2, borderMode=cv2.BORDER_REPLICATE)
    return resize(np.asarray(warped, np.uint8), CROP_PX, CROP_PX)
