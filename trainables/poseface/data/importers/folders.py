"""One folder a person, as CASIA-WebFace (Yi et al., 2014) has it. There are no pose labels."""

from itertools import groupby

from poseface.data.importers.dataset import DataSet, Options, Photo
from poseface.data.importers.files import files_under
from poseface.data.importers.levels import (
    SPLIT_NAMES,
    are_splits,
    require_enrolled,
    require_people,
    without_roles,
)
from poseface.data.importers.listing import Listing
from poseface.data.importers.pair_files import files_of, read_pair_list
from poseface.errors import InputError
from poseface.location import Location


def find_casia(root: Location, options: Options) -> DataSet:
    files = Listing(root)
    found = files.photos_like(r"(\d{7})/\d+", "0000045/001.jpg")
    photos = [Photo(path.string, path[1]) for path in found]
    return files.accounted(DataSet(photos, files_under(root), "casia"))


def find(root: Location, options: Options) -> DataSet:
    """People's folders are in `root`, or in its `train`, `val` and `test`.

    Any of those may hold them in `gallery` and `probe`.
    """
    files = Listing(root)
    paths = [path.string for path in files.photos_like("[^/]+", "alice/1.jpg")]
    depth = int(are_splits(root, paths))
    files.leave_out((p for p in paths if p.count("/") <= depth), "it is in no person's folder")
    if not (paths := [path for path in paths if path in files.paths]):
        raise InputError(f"{root} must hold a folder for each person, and no photo is in one.")
    photos, from_people = [], []
    for top, group in groupby(paths, lambda path: path.partition("/")[0] * depth):
        own, split = list(group), SPLIT_NAMES.get(top.lower())
        inner = without_roles(root, [path.split("/", depth)[-1] for path in own])
        for path, (rest, role) in zip(own, inner, strict=True):
            photos.append(Photo(path, rest.partition("/")[0], split=split, role=role))
            from_people.append(rest)
    require_people(root, from_people)
    require_enrolled(root, photos)
    for path, reason in files.unreadable.items() if depth else ():
        # A name without a suffix may be a link to a whole folder of photos.
        split = SPLIT_NAMES.get(path.partition("/")[0].lower())
        if split in ("validation", "test") and "." not in path.rpartition("/")[2]:
            raise InputError(f"The {split} split needs {path}, but {reason}.")
    if not options.pairs:
        return files.accounted(DataSet(photos, files_under(root)))
    pairs = read_pair_list(file := Location.of(options.pairs), photos)
    used = [each.url.removeprefix(f"{root}/") for each in files_of(file)]
    return files.accounted(DataSet(photos, files_under(root), pairs=pairs), used)
