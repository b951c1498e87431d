"""The Pointing'04 head pose database (Gourier, Hall and Crowley, 2004).

A name holds the person, the series, an index, the tilt and the pan. The `.txt` beside it ends in
the face's box. `Front/` repeats other photos and is left out. A series is a capture.
"""

from dataclasses import replace

from poseface.data.alignment import Box
from poseface.data.importers.dataset import DataSet, Options, Photo
from poseface.data.importers.files import list_files, photos_like, read_file, read_text
from poseface.errors import InputError
from poseface.location import Location

_PATH = r"person\d\d/person(\d\d)(\d)\d\d([+-]\d\d?)([+-]\d\d?)"


def find(root: Location, options: Options) -> DataSet:
    paths, photos = list_files(root), []
    for path in photos_like(root, paths, _PATH, "Person01/person01100-90+0.jpg"):
        identity, series, tilt, pan = path.groups()
        # Their positive pan turns the nose to the image's left.
        photos.append(Photo(path.string, identity, -int(pan), int(tilt), capture=series))
    present = set(paths)

    def load(photo: Photo) -> tuple[Photo, bytes]:
        text = f"{photo.source.rpartition('.')[0]}.txt"
        box = _box(root / text) if text in present else None
        return replace(photo, box=box), read_file(root / photo.source)

    return DataSet(photos, load, "pointing04")


def _box(file: Location) -> Box | None:
    try:
        centre_x, centre_y, width, height = map(int, read_text(file).split()[-4:])
    except ValueError:
        raise InputError(f"{file} must end in the face's centre x, y, width and height.") from None
    return Box(centre_x, centre_y, width, height) if width > 0 and height > 0 else None
