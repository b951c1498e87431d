"""The files of a data set: listing them, and reading them within limits."""

import json
import re
from collections.abc import Callable, Iterable

from poseface.data.importers.dataset import Photo, UnreadableError
from poseface.errors import InputError
from poseface.location import Location

IMAGE_SUFFIX = r"\.(?:jpe?g|jfif|png|bmp|p[gpn]m|webp|tiff?|gif|avif|hei[cf])"
"""HEIF cannot be read. It is here so that such photos are listed, and not passed over."""
MOST_PHOTO_BYTES = 500_000_000
MOST_LIST_BYTES = 2_000_000_000
_HIDDEN = re.compile(r"(^|/)(\.|__MACOSX/|@eaDir/)")


def list_files(root: Location) -> list[str]:
    """Every path under `root`, in order, without what file managers hide."""
    if root.is_file():
        raise InputError(f"{root} is a file. Give the data set's folder, unpacked.")
    return sorted(path for path in root.sizes() if not _HIDDEN.search(path))


def matches(paths: Iterable[str], pattern: str) -> list[re.Match[str]]:
    """The paths that end in this pattern, in any letter case and under any further folders."""
    whole = re.compile(f"(?:.*/)?{pattern}", re.IGNORECASE | re.ASCII)
    return list(filter(None, map(whole.fullmatch, paths)))


def photos_like(
    root: Location, paths: Iterable[str], pattern: str, example: str
) -> list[re.Match[str]]:
    """The images whose paths, less the suffix, match. There must be some."""
    if found := matches(paths, pattern + IMAGE_SUFFIX):
        return found
    raise InputError(f"{root} holds no photos named like {example}.")


def files_under(root: Location) -> Callable[[Photo], tuple[Photo, bytes]]:
    """A `DataSet.load` for photos whose labels are all known."""
    return lambda photo: (photo, read_file(root.resolve(photo.source)))


def read_file(file: Location) -> bytes:
    """A file that belongs to one photo."""
    if (size := file.size()) is None:
        raise UnreadableError(f"there is no file {file}")
    if size > MOST_PHOTO_BYTES:
        raise UnreadableError(f"it has {size:,} bytes, and the limit is {MOST_PHOTO_BYTES:,}")
    return file.read_bytes()


def read_list(file: Location) -> bytes:
    """A file that describes many photos."""
    if (size := file.size()) is None:
        raise InputError(f"There is no file {file}.")
    if size > MOST_LIST_BYTES:
        raise InputError(f"{file} has {size:,} bytes, and the limit is {MOST_LIST_BYTES:,}.")
    return file.read_bytes()


def read_text(file: Location) -> str:
    data = read_list(file)
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise InputError(f"{file} is not Unicode text. Save it as UTF-8. ({error})") from None


def read_lines(file: Location) -> list[tuple[str, str]]:
    """Each line that holds something, after the words that say where it is."""
    lines = enumerate(map(str.strip, read_text(file).splitlines()), start=1)
    return [(f"{file}, line {number}", line) for number, line in lines if line]
