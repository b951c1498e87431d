"""A user's own list of photos: a CSV, TSV or Parquet file with `path` and `identity`."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from posixpath import normpath

from poseface.data.face import Role, SplitName
from poseface.data.importers.dataset import DataSet, Options, Photo
from poseface.data.importers.files import files_under
from poseface.data.importers.levels import ROLE_NAMES, SPLIT_NAMES, require_enrolled
from poseface.data.importers.manifest.geometry import read_angles, read_boxes, read_landmarks
from poseface.data.importers.manifest.sheet import Sheet, read_sheet
from poseface.data.importers.pair_files import read_pair_list
from poseface.errors import InputError
from poseface.location import Location

_ON_WINDOWS = re.compile(r"[A-Za-z]:/|//")


def find(file: Location, options: Options) -> DataSet:
    if not file.is_file():
        raise InputError(f"{file} is a folder. Give the manifest's own file.")
    sheet = read_sheet(file)
    columns = (
        _paths(sheet, file.parent),
        _identities(sheet),
        *read_angles(sheet, options.angles),
        *(sheet.texts(name) for name in ("capture", "expression", "light")),
        _splits(sheet),
        _roles(sheet),
        read_boxes(sheet),
        read_landmarks(sheet),
    )
    photos = [Photo(*row) for row in zip(*columns, strict=True)]
    photos = list(_each_once(photos, sheet))
    require_enrolled(file, photos)
    pairs = read_pair_list(Location.of(options.pairs), photos) if options.pairs else []
    return DataSet(photos, files_under(file.parent), pairs=pairs)


def _paths(sheet: Sheet, folder: Location) -> list[str]:
    paths = [path.strip('"').replace("\\", "/") for path in sheet.required("path")]
    here = _from_windows(paths, folder, sheet)
    return [
        path
        if path.startswith("s3://")
        else normpath(here(path) if _ON_WINDOWS.match(path) else path)
        for path in paths
    ]


def _from_windows(paths: list[str], folder: Location, sheet: Sheet) -> Callable[[str], str]:
    """Absolute Windows paths, once moved here, lie under the manifest's folder.

    The first such path shows how much of its start that folder stands for.
    """

    @cache
    def start() -> str:
        row, path = next((row, path) for row, path in enumerate(paths) if _ON_WINDOWS.match(path))
        ends = [cut.end() for cut in re.finditer("/+", path)]
        if fitting := [end for end in ends if (folder / path[end:]).is_file()]:
            return path[: fitting[0]]
        raise sheet.error(row, f"no end of {path} is under {folder}. Make the paths relative to it")

    return lambda path: path[len(start()) :] if path.lower().startswith(start().lower()) else path


def _identities(sheet: Sheet) -> list[str]:
    names = sheet.required("identity")
    spellings: dict[str, str] = {}
    for name in dict.fromkeys(names):
        plain = re.sub(r"^0+(?=\d+$)", "", " ".join(name.casefold().split()))
        if (other := spellings.setdefault(plain, name)) != name:
            raise sheet.error(
                names.index(name),
                f"are the identities {other!r} and {name!r} one person? Spell them alike, or "
                "tell them further apart",
            )
    return names


def _splits(sheet: Sheet) -> Iterator[SplitName | None]:
    for row, text in enumerate(sheet.texts("split")):
        if text and text.lower() not in SPLIT_NAMES:
            raise sheet.error(row, f"split must be train, validation or test, not {text!r}")
        yield SPLIT_NAMES[text.lower()] if text else None


def _roles(sheet: Sheet) -> Iterator[Role | None]:
    for row, text in enumerate(sheet.texts("role")):
        if text and text.lower() not in ROLE_NAMES:
            raise sheet.error(
                row,
                f"role must be gallery, probe or empty, not {text!r}. A distractor is in the "
                "gallery. If the column means something else, rename it",
            )
        yield ROLE_NAMES[text.lower()] if text else None


def _each_once(photos: list[Photo], sheet: Sheet) -> Iterator[Photo]:
    """A repeated row counts once. A face that two people or splits claim is left to the audit."""
    seen: dict[object, Photo] = {}
    for row, photo in enumerate(photos):
        marks = None if photo.landmarks is None else hash(photo.landmarks.tobytes())
        first = seen.setdefault(
            (photo.source, photo.box, marks, photo.identity, photo.split), photo
        )
        if first is photo:
            yield photo
        elif replace(first, landmarks=None) != replace(photo, landmarks=None):
            raise sheet.error(row, f"{photo.source} was listed before, with other labels")
