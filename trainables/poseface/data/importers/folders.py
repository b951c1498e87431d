"""One folder a person, as CASIA-WebFace (Yi et al., 2014) has it. There are no pose labels."""

from collections import defaultdict
from collections.abc import Mapping

from poseface.data.face import SplitName
from poseface.data.importers.dataset import DataSet, Options, Photo
from poseface.data.importers.files import files_under, list_files, photos_like
from poseface.errors import InputError
from poseface.location import Location

SPLIT_NAMES: Mapping[str, SplitName] = {
    "train": "train",
    "training": "train",
    "dev": "validation",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}


def find_casia(root: Location, options: Options) -> DataSet:
    found = photos_like(root, list_files(root), r"(\d{7})/\d+", "0000045/001.jpg")
    return DataSet([Photo(path.string, path[1]) for path in found], files_under(root), "casia")


def find(root: Location, options: Options) -> DataSet:
    """People's folders are in `root`, or in its `train`, `val` and `test`."""
    photos, loose = [], []
    for path in photos_like(root, list_files(root), "[^/]+", "alice/1.jpg"):
        folders = path.string.split("/")[:-1]
        split = SPLIT_NAMES.get(folders[0].lower()) if folders else None
        if person := folders[1:] if split else folders:
            photos.append(Photo(path.string, person[0], split=split))
        else:
            loose.append(f"{path.string}: it is in no person's folder")
    if not photos:
        raise InputError(f"{root} must hold a folder for each person. {loose[0]}.")
    _refuse_a_parent_folder(root, photos)
    return DataSet(photos, files_under(root), left_out=loose)


def _refuse_a_parent_folder(root: Location, photos: list[Photo]) -> None:
    """A lone "person" who has only folders is the data set, seen from one level too high."""
    inner = defaultdict(set)
    for photo in photos:
        within = photo.source.split("/")[2 if photo.split else 1 : -1]
        inner[photo.identity].add(within[0] if within else None)
    (name, folders), *others = inner.items()
    if not others and None not in folders:
        raise InputError(
            f"{root} holds one folder, {name}, which would be one person. "
            "Give the folder that holds a folder for each person."
        )
