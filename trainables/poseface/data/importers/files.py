"""The files of a data set: reading them within limits."""

import json
from collections.abc import Callable

from poseface.data.importers.dataset import Photo, UnreadableError
from poseface.errors import InputError
from poseface.location import Location

MOST_PHOTO_BYTES = 500_000_000
MOST_LIST_BYTES = 2_000_000_000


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
