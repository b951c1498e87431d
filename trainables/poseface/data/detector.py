"""Finds a face's five points with YuNet (Wu et al., 2023), through OpenCV."""

import re
import threading

import cv2
import numpy as np
from numpy.typing import NDArray

from poseface.data.alignment import Box, Points, Similarity
from poseface.data.face import Image
from poseface.data.images import resize
from poseface.data.importers.dataset import UnreadableError
from poseface.errors import InputError
from poseface.location import Location

_DETECTION_PX = 320
_CLOSE_UP_PX = 256
_CLOSE_UP_PER_BOX = 2.2
_MIN_CONFIDENCE = 0.5
_COMPARABLE_HEIGHT = 0.7
_CENTRAL, _ASIDE = 0.1, 0.2
"""How far a face is from the middle, as a share of the photo."""
_HUB_FILE = re.compile(r"hf://([\w.-]+/[\w.-]+)/(.+)")
_HUB_NAMES = {"yunet": "hf://opencv/face_detection_yunet/face_detection_yunet_2023mar.onnx"}
_HUB_NAMES["opencv/face_detection_yunet"] = _HUB_NAMES["yunet"]


def find_detector(name: str) -> Location:
    """A file, `yunet`, or `hf://OWNER/MODEL/FILE`. A mistyped path is never asked of the hub."""
    if not (on_hub := _HUB_FILE.fullmatch(_HUB_NAMES.get(name, name))):
        return Location.of(name)
    from huggingface_hub import hf_hub_download

    try:
        return Location.of(hf_hub_download(on_hub[1], on_hub[2]))
    except (OSError, ValueError) as error:
        raise InputError(f"The detector {on_hub[0]} cannot be fetched: {error}") from None


class Detector:
    """Threads may share one."""

    def __init__(self, file: Location) -> None:
        if not file.is_file():
            raise InputError(
                f"The detector {file} does not exist. Give YuNet's ONNX file, or `yunet` to "
                "fetch it from Hugging Face."
            )
        self.sha256 = file.sha256()
        self._weights = np.frombuffer(file.read_bytes(), np.uint8)
        self._per_thread = threading.local()
        # OpenCV 5 prints a warning about its own graph engine for every network that it builds.
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
        try:
            self._detect(np.zeros((_DETECTION_PX, _DETECTION_PX, 3), np.uint8))
        except cv2.error as error:
            raise InputError(f"{file} is not a YuNet face detector in ONNX form.") from error

    def five_points(self, photo: Image, box: Box | None = None) -> Points | None:
        """Eyes, nose and mouth corners of the face in the box, or else of the most prominent.

        Without a box, a photo in which no face stands out from another is unreadable.
        """
        looks = (self._close_up, self._overall) if box else (self._overall, self._close_up)
        found = (look(photo, box or Box.whole(photo), not box) for look in looks)
        return next((points for points in found if points is not None), None)

    def _overall(self, photo: Image, box: Box, alone: bool) -> Points | None:
        shrink = min(1, _DETECTION_PX / max(photo.shape[:2]))
        height, width = (max(1, round(side * shrink)) for side in photo.shape[:2])
        faces = self._detect(resize(photo, height, width))
        points = _most_prominent(faces, Box(*np.multiply(box, shrink)), alone)
        return None if points is None else points / shrink

    def _close_up(self, photo: Image, box: Box, alone: bool) -> Points | None:
        """This enlarges a small face, and gives room to one that fills its photo."""
        side = max(box.width, box.height) * _CLOSE_UP_PER_BOX
        view = Similarity.framing(box, side, _CLOSE_UP_PX)
        seen = Box(*[_CLOSE_UP_PX / 2] * 2, *np.multiply(box[2:], abs(view.slope)))
        points = _most_prominent(self._detect(view.crop(photo, _CLOSE_UP_PX)), seen, alone)
        return None if points is None else view.inverse.move(points)

    def _detect(self, image: Image) -> NDArray[np.float64]:
        """A row a face: left, top, width, height, the five points and a confidence."""
        if not hasattr(self._per_thread, "net"):
            self._per_thread.net = cv2.FaceDetectorYN.create(
                "onnx", self._weights, np.empty(0, np.uint8), (1, 1), _MIN_CONFIDENCE
            )
        self._per_thread.net.setInputSize(image.shape[1::-1])
        _, found = self._per_thread.net.detect(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
        return np.asarray([] if found is None else found, np.float64).reshape(-1, 15)


def _most_prominent(faces: NDArray[np.float64], box: Box, alone: bool) -> Points | None:
    """Of the faces centred in the box. Large, sure and central ones count most."""
    centres = faces[:, :2] + faces[:, 2:4] / 2
    off_centre = (np.abs(centres - box[:2]) / box[2:]).max(1)
    prominence = faces[:, 3] * faces[:, 14] * (1 - off_centre) * (off_centre <= 0.5)
    if not prominence.any():
        return None
    best = prominence.argmax()
    # A second box around the same face is no rival.
    apart = (np.abs(centres - centres[best]) > faces[best, 2:4] / 2).any(1)
    rivals = apart & (faces[:, 3] >= _COMPARABLE_HEIGHT * faces[best, 3])
    rivals &= off_centre <= (_ASIDE if off_centre[best] <= _CENTRAL else 0.5)
    if alone and rivals.any():
        raise UnreadableError(
            "it shows several faces of a similar size (crop it, or give a box in a manifest)"
        )
    return faces[best, 4:14].reshape(5, 2)
