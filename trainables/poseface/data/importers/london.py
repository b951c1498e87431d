"""The Face Research Lab London Set (DeBruine and Jones, 2017).

Layout: `<neutral|smiling>_<view>/<identity>_<code>.jpg`. The set publishes no angles: 0, 45 and
90 degrees are estimates from the pictures. Each person sat once, so there is one capture.
"""

import re
from collections.abc import Iterator
from itertools import product

from poseface.data.importers.photo import Photo
from poseface.location import Location

LAYOUT = "neutral_front/001_03.jpg"
_YAW_DEG = {
    "left_profile": -90,
    "left_3quarter": -45,
    "front": 0,
    "right_3quarter": 45,
    "right_profile": 90,
}
_NAME = re.compile(r"(\d{3})_\d{2}\.jpe?g", re.IGNORECASE)


def find_photos(root: Location) -> Iterator[Photo]:
    for expression, (view, yaw_deg) in product(("neutral", "smiling"), _YAW_DEG.items()):
        for file in (root / f"{expression}_{view}").children():
            if name := _NAME.fullmatch(file.name):
                yield Photo(file, name[1], yaw_deg, 0, capture="1", expression=expression)
