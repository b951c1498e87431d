"""The Face Research Lab London Set (DeBruine and Jones, 2017).

The set publishes no angles: 0, 45 and 90 degrees are estimates from the pictures. Each person sat
once, so there is one capture.
"""

from poseface.data.importers.dataset import DataSet, Options, Photo
from poseface.data.importers.files import files_under, list_files, photos_like
from poseface.location import Location

_YAW_DEG = {
    "left_profile": -90,
    "left_3quarter": -45,
    "front": 0,
    "right_3quarter": 45,
    "right_profile": 90,
}
_PATH = rf"(neutral|smiling)_({'|'.join(_YAW_DEG)})/(\d{{3}})_\d\d"


def find(root: Location, options: Options) -> DataSet:
    photos = []
    for path in photos_like(root, list_files(root), _PATH, "neutral_front/001_03.jpg"):
        expression, view, identity = map(str.lower, path.groups())
        photos.append(
            Photo(path.string, identity, _YAW_DEG[view], 0, capture="1", expression=expression)
        )
    return DataSet(photos, files_under(root), "london")
