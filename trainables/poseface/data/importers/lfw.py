"""Labeled Faces in the Wild (Huang et al., 2007), and its cross-pose and cross-age successors."""

import re

from poseface.data.importers.dataset import DataSet, Options, Photo
from poseface.data.importers.files import files_under
from poseface.data.importers.listing import Listing
from poseface.data.importers.pair_files import files_of, read_pair_list
from poseface.errors import InputError
from poseface.location import Location

_IN_FOLDERS = r"([^/]+)/\1_(\d{4})"
_FLAT = r"([^/]+)_(\d+[^/_]*)"


def find(root: Location, options: Options) -> DataSet:
    return _find(root, options, "LFW", _IN_FOLDERS, "Jo_Doe/Jo_Doe_0001.jpg", "pairs")


def find_cplfw(root: Location, options: Options) -> DataSet:
    return _find(root, options, "CPLFW", _FLAT, "Jo_Doe_1.jpg", "pairs_CPLFW")


def find_calfw(root: Location, options: Options) -> DataSet:
    return _find(root, options, "CALFW", _FLAT, "Jo_Doe_0001.jpg", "pairs_CALFW")


def _find(
    root: Location, options: Options, name: str, pattern: str, example: str, list_stem: str
) -> DataSet:
    files = Listing(root)
    sources: dict[tuple[str, str], str] = {}
    for path in files.photos_like(pattern, example):
        if (twin := sources.setdefault((path[1], path[2]), path.string)) != path.string:
            raise InputError(
                f"{root} holds {name} twice: {twin} and {path.string}. Give one folder."
            )
    file = Location.of(options.pairs) if options.pairs else _own_list(files, list_stem)
    photos = [Photo(source, person) for (person, _), source in sources.items()]
    dataset = DataSet(photos, files_under(root), name.lower(), read_pair_list(file, photos, name))
    return files.accounted(dataset, [each.url.removeprefix(f"{root}/") for each in files_of(file)])


def _own_list(files: Listing, stem: str) -> Location:
    for name in (f"{stem}.txt", f"{stem}.csv"):
        inside = [files.root / path.string for path in files.matches(re.escape(name))]
        if (file := next(iter(inside), files.root.parent / name)).is_file():
            return file
    raise InputError(
        f"There is no {stem}.txt in or beside {files.root}. Give a list with --pairs, or use the "
        "folders format to import the photos without a protocol."
    )
