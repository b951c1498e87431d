"""M2FPA (Li et al., 2019), under its publisher's names or under those of Ung et al.

In both, a positive pitch is a camera above, so the face looks down. Ung et al. write a frontal yaw
as -0.0, which is taken to mean that they negated the publisher's.
"""

import re

from poseface.data.importers.dataset import DataSet, Options, Photo
from poseface.data.importers.files import files_under
from poseface.data.importers.listing import IMAGE_SUFFIX, Listing
from poseface.errors import InputError
from poseface.location import Location

_LAYERS = {1: (45, 5), 2: (30, 9), 3: (15, 13), 4: (0, 13), 5: (-15, 13), 6: (-30, 9)}
"""Each layer's pitch as published, and its cameras, which spread evenly from -90 to 90."""
_PUBLISHED = r"(\d{4})/[^/]+/(happy|normal|surprise|wearglasses)/([^/\d]*)(\d)-(\d\d?)"
_ANGLE = r"([+-]?\d\d?(?:\.\d+)?)"
_RENAMED = rf"([^/]+)/[^/]*_{_ANGLE}_{_ANGLE}"
_EXAMPLES = "0001/White/Happy/above2-1.jpg or 0001/name_15.0_-22.5.jpeg"


def find(root: Location, options: Options) -> DataSet:
    files = Listing(root)
    photos = [_published(path) for path in files.matches(_PUBLISHED + IMAGE_SUFFIX)] or [
        Photo(path.string, path[1], -float(path[3]), -float(path[2]))
        for path in files.photos_like(_RENAMED, _EXAMPLES)
    ]
    return files.accounted(DataSet(photos, files_under(root), "m2fpa"))


def _published(path: re.Match[str]) -> Photo:
    identity, attribute, light, layer, camera = map(str.lower, path.groups())
    pitch_deg, cameras = _LAYERS.get(int(layer), (0, 0))
    if not 1 <= int(camera) <= cameras:
        raise InputError(f"{path.string}: M2FPA has no camera {camera} in layer {layer}.")
    yaw_deg = -90 + 180 * (int(camera) - 1) / (cameras - 1)
    return Photo(
        path.string,
        identity,
        yaw_deg,
        -pitch_deg,
        capture=attribute,
        expression=attribute,
        light=light or None,
    )
