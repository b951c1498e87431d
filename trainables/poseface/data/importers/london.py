"""The Face Research Lab London Set (DeBruine and Jones, 2017).

The set publishes no angles: 0, 45 and 90 degrees are estimates from the pictures. Each person sat
once, so there is one capture.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from poseface.data.alignment import Points
from poseface.data.importers.dataset import DataSet, Options, Photo, UnreadableError
from poseface.data.importers.files import read_file
from poseface.data.importers.listing import Listing
from poseface.location import Location

_YAW_DEG = {
    "left_profile": -90,
    "left_3quarter": -45,
    "front": 0,
    "right_3quarter": 45,
    "right_profile": 90,
}
_PATH = rf"(neutral|smiling)_({'|'.join(_YAW_DEG)})/(\d{{3}})_\d\d"

_TEMPLATE_POINTS = 189
# Each of iBUG's points is the mean of these points of a template. The mapping is model-made, from
# a drawing of both on one photo. The jaw is spaced evenly along the outline.
_JAW = (109, 110, 111, 125, 126, 127, 128, 129, 130, 131, 132, 133, 114, 113, 112)
# fmt: off
_INNER_POINTS = (
    (71,), (72,), (73, 73, 74), (74, 75), (76,),  # brows
    (77,), (78, 79), (79, 80, 80), (81,), (82,),
    (50, 56, 51, 57), (52, 58), (53, 59), (54, 60),  # bridge
    (64,), (170, 179), (55,), (172, 182), (69,),  # nostrils
    (18,), (19, 19, 20), (20, 21, 21), (22,), (29, 30, 30), (28, 28, 29),  # eyes
    (23,), (24, 24, 25), (25, 26, 26), (27,), (32, 33, 33), (31, 31, 32),
    (87,), (88,), (89,), (90,), (91,), (92,), (93,), (108,), (107,), (106,), (105,), (104,),  # lips
    (87, 87, 94), (95,), (96,), (97,), (93, 93, 98), (102,), (101,), (100,),
)
# fmt: on


def find(root: Location, options: Options) -> DataSet:
    photos, files = [], Listing(root)
    for path in files.photos_like(_PATH, "neutral_front/001_03.jpg"):
        expression, view, identity = map(str.lower, path.groups())
        photos.append(
            Photo(path.string, identity, _YAW_DEG[view], 0, capture="1", expression=expression)
        )
    templates = files.beside(photos, ".tem")
    dataset = DataSet(photos, partial(_load, root, templates), "london")
    return files.accounted(dataset, templates.values())


def _load(root: Location, templates: dict[str, str], photo: Photo) -> tuple[Photo, bytes]:
    if template := templates.get(photo.source):
        photo = replace(photo, landmarks=_to_ibug(_read(root / template)), landmarks_align=False)
    return photo, read_file(root / photo.source)


def _read(template: Location) -> Points:
    try:
        count, *words = read_file(template).split()[: 1 + 2 * _TEMPLATE_POINTS]
        points = np.array(words, float).reshape(_TEMPLATE_POINTS, 2)
        if int(count) == _TEMPLATE_POINTS and np.isfinite(points).all():
            return points
    except ValueError:
        pass
    raise UnreadableError(f"{template.name} is not a template of {_TEMPLATE_POINTS} points")


def _to_ibug(template: Points) -> Points:
    outline = template[list(_JAW)] @ (1, 1j)
    along = np.append(0, np.abs(np.diff(outline)).cumsum())
    chin = along[len(_JAW) // 2]
    jaw = np.interp(np.interp(range(17), (0, 8, 16), (0, chin, along[-1])), along, outline)
    inner = [template[list(points)].mean(0) for points in _INNER_POINTS]
    return np.vstack([np.column_stack([jaw.real, jaw.imag]), inner])
