"""Checks that a table, model or shape model still holds what the study was planned with."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from poseface.data.table import FaceTable
from poseface.errors import InputError
from poseface.location import Location
from poseface.models.recogniser import model_bytes, model_files
from posetune.errors import DamagedStageError, StudyError
from posetune.store.cache import stamp
from posetune.study.pinning import content_hash
from posetune.study.stage import short_hash
from posetune.study.table_hash import table_hash

_COARSEST_CLOCK_S = 2
"""A file as new as this could be written again and keep its times."""


def holds(place: Location, digest: str) -> bool:
    with suppress(InputError):
        table = FaceTable(place)
        return table.digest == digest or table_hash(table) == digest
    return place.exists() and content_hash(place) == digest


def copy(place: Location, to: Location) -> None:
    """A model becomes one file, which holds the same by `holds`."""
    to.write_bytes(model_bytes(place)) if place.is_file() else place.copy_to(to)


def changed(place: Location) -> StudyError:
    return StudyError(
        f"{place} has changed since the study was planned, or this machine cannot see it. "
        "Put it back and run the study again, or start another with name=NEW."
    )


def watch(place: Location, digest: str) -> Callable[[], None]:
    """Check a local input, and give a check that it has been left alone since.

    A machine hashes it once, and again only if its files' sizes, times or inodes change.
    """
    before = _signature(place)
    seen = stamp(digest, short_hash([place.url, before]))
    if not seen.exists():
        newest = max((changed_ns for *_, changed_ns in before), default=0) / 1e9
        is_settled = time.time() - newest > _COARSEST_CLOCK_S
        if not holds(place, digest):
            raise changed(place)
        if is_settled and _signature(place) == before:
            seen.touch()

    def check() -> None:
        if _signature(place) != before:
            if not holds(place, digest):
                raise changed(place)
            # It may have held something else meanwhile.
            raise DamagedStageError(f"{place} was written to while a stage was reading it.")

    return check


def _signature(place: Location) -> list[tuple[str, int, int, int, int]]:
    if place.is_file():
        files = [place]
        with suppress(InputError):  # A damaged model does not hold what was planned.
            files = model_files(place)
    else:
        files = place.children(".parquet") or [place / name for name in sorted(place.sizes())]
    with suppress(FileNotFoundError):
        stats = ((file.url, Path(file.path).stat()) for file in files)
        return [(url, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for url, s in stats]
    return []
