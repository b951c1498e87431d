"""The Pointing'04 head pose database (Gourier, Hall and Crowley, 2004).

Layout: `PersonNN/person<identity><series><index><tilt><pan>.jpg`, each with a `.txt` that ends in
the face's box. `Front/` repeats other photos and is left out. A series is a capture.
"""

import re
from collections.abc import Iterator

from poseface.data.alignment import Box
from poseface.data.importers.photo import Photo
from poseface.errors import InputError
from poseface.location import Location

LAYOUT = "Person01/person01100-90+0.jpg"
_FOLDER = re.compile(r"person\d\d", re.IGNORECASE)
_NAME = re.compile(r"(person(\d\d)(\d)\d\d([+-]\d+)([+-]\d+))\.jpe?g", re.IGNORECASE)


def find_photos(root: Location) -> Iterator[Photo]:
    for folder in root.children():
        for file in folder.children() if _FOLDER.fullmatch(folder.name) else ():
            if name := _NAME.fullmatch(file.name):
                stem, identity, series, tilt, pan = name.groups()
                # Their positive pan turns the nose to the image's left.
                yield Photo(
                    file, identity, -int(pan), int(tilt), series, box=_box(folder / f"{stem}.txt")
                )


def _box(file: Location) -> Box | None:
    if not file.exists():
        return None
    try:
        centre_x, centre_y, width, height = map(int, file.read_bytes().split()[-4:])
    except ValueError:
        raise InputError(f"{file} must end in the face's centre x, y, width and height.") from None
    return Box(centre_x, centre_y, width, height) if width > 0 and height > 0 else None
