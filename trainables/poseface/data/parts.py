"""Checks that a face table's files are those that were written: all of them, and each once."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import pyarrow as pa

from poseface.data.columns import LISTED_KEY, NOTE_KEY, PARTS_FILE, STAMP_KEY
from poseface.errors import InputError
from poseface.location import Location


class Part(NamedTuple):
    labels: pa.Table
    size_bytes: int
    metadata: Mapping[bytes, bytes]
    """The schema's, which Arrow carries into any file that it makes from these rows."""
    footer: Mapping[bytes, bytes]
    """The file's, which includes the schema's."""


def part_name(number: int) -> str:
    return f"part-{number:05}.parquet"


def stamp_of(metadata: Mapping[bytes, bytes]) -> str:
    return metadata.get(STAMP_KEY, b"").decode(errors="replace")


def require_whole(folder: Location, parts: Mapping[Location, Part]) -> None:
    faults = _against_list if (folder / PARTS_FILE).exists() else _without_list
    if fault := next(faults(folder, parts), None):
        raise InputError(
            f"The face table {folder} is not as it was written: {fault}. Copy or make it again. "
            "To change a table, write its rows to a new folder."
        )


def _against_list(folder: Location, parts: Mapping[Location, Part]) -> Iterator[str]:
    try:
        listed = (folder / PARTS_FILE).read_json()
        stamps, extras = dict(listed["parts"]), list(listed["extras"])
    except (ValueError, KeyError, TypeError):
        yield f"{PARTS_FILE} is damaged"
        return
    present = {file.name for file in folder.children()}
    yield from (f"{name} is missing" for name in (*stamps, *extras) if name not in present)
    for file, part in parts.items():
        if file.name not in stamps:
            yield f"{file.name} is a copy, or is not one of its parts"
        elif stamp_of(part.metadata) != stamps[file.name]:
            yield f"another file has replaced {file.name}"


def _without_list(folder: Location, parts: Mapping[Location, Part]) -> Iterator[str]:
    """For the tables of other software, and of the release that kept no list."""
    alike, numbered = defaultdict(list), 0
    for file, part in parts.items():
        if LISTED_KEY in part.footer and LISTED_KEY not in part.metadata:
            yield f"{PARTS_FILE} is missing, or {file.name} is part of another table"
        if NOTE_KEY in part.metadata and re.fullmatch(r"part-\d{5}\.parquet", file.name):
            if folder / part_name(numbered) not in parts:
                yield f"{part_name(numbered)} is missing"
            numbered += 1
        if part.labels:
            alike[part.size_bytes, part.labels["identity"][0].as_py()].append(file)
    for files in (files for files in alike.values() if len(files) > 1):
        seen: dict[str, Location] = {}
        for file in files:
            if (first := seen.setdefault(file.sha256(), file)) != file:
                yield f"{file.name} and {first.name} are copies of one part"
