"""The Pointing'04 head pose database (Gourier, Hall and Crowley, 2004).

A name holds the person, the series, an index, the tilt and the pan. The `.txt` beside it ends in
the face's box. `Front/` repeats other photos and is left out. A series is a capture.
"""

from dataclasses import replace

from poseface.data.alignment import Box
from poseface.data.importers.dataset import DataSet, Options, Photo
from poseface.data.importers.files import read_file, read_text
from poseface.data.importers.listing import Listing
from poseface.errors import InputError
from poseface.location import Location

_PATH = r"person\d\d/person(\d\d)(\d)\d\d([+-]\d\d?)([+-]\d\d?)"


def find(root: Location, options: Options) -> DataSet:
    files, photos = Listing(root), []
    files.leave_out((p.string for p in files.matches("Front/[^/]+")), "it repeats another photo")
    for path in files.photos_like(_PATH, "Person01/person01100-90+0.jpg"):
        identity, series, tilt, pan = path.groups()
        # Their positive pan turns the nose to the image's left.
        photos.append(Photo(path.string, identity, -int(pan), int(tilt), capture=series))
    boxes = files.beside(photos, ".txt")

    def load(photo: Photo) -> tuple[Photo, bytes]:
        box = _box(root / boxes[photo.source]) if photo.source in boxes else None
        return replace(photo, box=box), read_file(root / photo.source)

    return files.accounted(DataSet(photos, load, "pointing04"), boxes.values())


def _box(file: Location) -> Box | None:
    try:
        centre_x, centre_y, width, height = map(int, read_text(file).split()[-4:])
    except ValueError:
        raise InputError(f"{file} must end in the face's centre x, y, width and height.") from None
    return Box(centre_x, centre_y, width, height) if width > 0 and height > 0 else None
