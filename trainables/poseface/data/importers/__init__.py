"""Turns published data sets into face tables.

An importer is a module with `find_photos(root)` and a `LAYOUT` example, listed in `FORMATS`.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count

from poseface.data.alignment import Detector, align
from poseface.data.face import Face
from poseface.data.images import decode
from poseface.data.importers import london, pointing04
from poseface.data.importers.photo import Photo
from poseface.errors import InputError, suggest
from poseface.location import Location

FORMATS = {"london": london, "pointing04": pointing04}
_PHOTOS_IN_FLIGHT = 256


def find_photos(format: str, root: Location) -> list[Photo]:
    if format not in FORMATS:
        raise InputError(f"Unknown format {format}. {suggest(format, FORMATS)}")
    if not root.exists() or root.is_file():
        raise InputError(f"There is no folder {root}.")
    if photos := list(FORMATS[format].find_photos(root)):
        return photos
    raise InputError(f"{root} holds no {format} photos, such as {FORMATS[format].LAYOUT}.")


def align_photos(
    photos: Sequence[Photo], root: Location, detector: Detector | None
) -> Iterator[Face]:
    """Each photo's face, in order."""
    if detector is None and (boxless := [photo for photo in photos if photo.box is None]):
        raise InputError(
            f"{boxless[0].file} has no face box, so aligning it needs YuNet: "
            "give its ONNX file with --detector."
        )

    def crop(photo: Photo) -> Face:
        image, alignment = align(
            decode(photo.file.read_bytes(), str(photo.file)), detector, photo.box
        )
        return Face(
            photo.identity,
            image,
            photo.yaw_deg,
            photo.pitch_deg,
            capture=photo.capture,
            expression=photo.expression,
            source=photo.file.url.removeprefix(f"{root}/"),
            alignment=alignment,
        )

    with ThreadPoolExecutor(cpu_count()) as pool:
        for start in range(0, len(photos), _PHOTOS_IN_FLIGHT):
            yield from pool.map(crop, photos[start : start + _PHOTOS_IN_FLIGHT])
