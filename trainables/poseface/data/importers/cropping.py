"""Turns one photo into a face: places the crop, and moves the labels into it."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from poseface.data.alignment import CROP_PER_BOX, TEMPLATE, Box, Points, Similarity, five_of
from poseface.data.detector import Detector
from poseface.data.face import CROP_PX, Face, Image
from poseface.data.fingerprints import fingerprint
from poseface.data.images import decode
from poseface.data.importers.dataset import DataSet, Options, Photo, UnreadableError
from poseface.data.importers.decoding import decode_photo
from poseface.errors import InputError

_SURELY_A_CROP_PX = 160
"""A photo no larger than this has no room for more than a face."""
_SMALLEST_FACE_PX = 2


class PoseEstimator(Protocol):
    @property
    def name(self) -> str: ...

    def with_pose(self, face: Face) -> Face: ...


@dataclass(frozen=True)
class Cropper:
    dataset: DataSet
    options: Options
    detector: Detector | None
    estimator: PoseEstimator | None = None

    def face(self, photo: Photo) -> Face:
        photo, file = self.dataset.load(photo)
        image = decode_photo(file)
        alignment, placing, five_points = self._place(photo, image)

        def in_crop(points: Points | None, count: int) -> Points | None:
            if points is None or len(points) != count:
                return None
            return (placing.move(points) + 0.5) / CROP_PX

        face = Face(
            photo.identity,
            image,
            _signed(photo.yaw_deg, self.options.negate_yaw),
            _signed(photo.pitch_deg, self.options.negate_pitch),
            # The crop is turned to level the face, and the label describes the crop.
            None if photo.roll_deg is None else _wrapped(photo.roll_deg + placing.clockwise_deg),
            capture=photo.capture,
            expression=photo.expression,
            light=photo.light,
            split=photo.split,
            role=photo.role,
            dataset=self.dataset.name,
            source=photo.source,
            alignment=alignment,
            detector_missed=_MISSED.get(alignment) if self.detector else None,
            landmarks=in_crop(photo.landmarks, 68),
            five_points=in_crop(five_points, len(TEMPLATE)),
            shape_parameters=photo.shape_parameters,
            expression_parameters=photo.expression_parameters,
        )
        if self.estimator:
            face = self.estimator.with_pose(face)
        if alignment == "cropped" and image.shape[:2] == (CROP_PX, CROP_PX):
            return replace(face, file=file if _reads_back_as(file, image) else None)
        return replace(face, image=placing.crop(image), photo_fingerprint=fingerprint(image))

    def _place(self, photo: Photo, image: Image) -> tuple[str, Similarity, Points | None]:
        """What placed the crop, where, and any five points that were found on the way."""
        whole = Box.whole(image)
        middle = Similarity.framing(whole, min(whole.width, whole.height))
        small = max(whole[2:]) <= _SURELY_A_CROP_PX
        if self.options.cropped or (self.dataset.cropped and small):
            if photo.landmarks is None and self.detector:
                return "cropped", middle, self.detector.five_points(image, whole)
            return "cropped", middle, photo.landmarks
        if photo.landmarks is not None and photo.landmarks_align:
            points = five_of(photo.landmarks)
            _require_inside(Box(*points.mean(0), *np.ptp(points, axis=0)), whole, "landmarks are")
            return "landmarks", Similarity.fitted(points, TEMPLATE), points
        if photo.box:
            _require_inside(photo.box, whole, "box is")
        if self.detector and (found := self.detector.five_points(image, photo.box)) is not None:
            return "detector", Similarity.fitted(found, TEMPLATE), found
        # A face that the detector misses is a hard one, so it is kept.
        if photo.box:
            return "box", Similarity.framing(photo.box, max(photo.box[2:]) * CROP_PER_BOX), None
        if self.detector:
            return "centre", middle, None
        if small:
            return "cropped", middle, None
        raise InputError(
            f"{photo.source} is {whole.width} × {whole.height} pixels, and has neither landmarks "
            "nor a box to align it by. Give --detector yunet, or YuNet's ONNX file. If the photos "
            "are aligned crops, give --cropped."
        )


_MISSED = {"detector": False, "box": True, "centre": True}


def _signed(angle_deg: float | None, negate: bool) -> float | None:
    # Adding zero turns -0.0 into 0.0.
    return None if angle_deg is None else (-angle_deg if negate else angle_deg) + 0.0


def _wrapped(angle_deg: float) -> float:
    return (angle_deg + 180) % 360 - 180


def _require_inside(face: Box, photo: Box, what: str) -> None:
    if not (0 <= face.centre_x <= photo.width and 0 <= face.centre_y <= photo.height):
        raise UnreadableError(f"its {what} outside its {photo.width} × {photo.height} pixels")
    if not _SMALLEST_FACE_PX <= max(face[2:]) <= 10 * max(photo[2:]):
        raise UnreadableError(f"its {what} {max(face[2:]):g} pixels across")


def _reads_back_as(file: bytes, image: Image) -> bool:
    """Whether a table's reader would get these very pixels from the published file."""
    try:
        return np.array_equal(decode(file, ""), image)
    except InputError:
        return False
