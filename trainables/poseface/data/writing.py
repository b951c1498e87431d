"""Writes face tables, a file at a time. Until the last is written, readers refuse the table."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import batched
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from poseface.data.columns import (
    BULK,
    FORMAT,
    FORMAT_KEY,
    LABELS,
    LISTED_KEY,
    NOTE_KEY,
    PARTS_FILE,
    STAMP_KEY,
    UNFINISHED,
)
from poseface.data.face import Face
from poseface.data.fingerprints import fingerprint
from poseface.data.images import encode
from poseface.data.parts import part_name, stamp_of
from poseface.data.threads import in_threads
from poseface.errors import InputError
from poseface.location import Location

Row = dict[str, object]

ROWS_PER_FILE = 1024
ROWS_PER_GROUP = 256
"""The fewest rows that a reader can fetch."""
LEFT_OUT_FILE = "_left_out.txt"


def write_table(faces: Iterable[Face], folder: Location) -> None:
    writer = TableWriter(folder)
    for part in batched(map(to_row, faces), ROWS_PER_FILE):
        writer.add(part)
    writer.finish()


def to_row(face: Face) -> Row:
    row = {k: v.ravel() if isinstance(v, np.ndarray) else v for k, v in vars(face).items()}
    return row | {"image": face.file or encode(face.image), "fingerprint": fingerprint(face.image)}


def left_out_file(lines: Sequence[str]) -> dict[str, bytes]:
    """For `TableWriter.finish`: the files that have no row, each with the reason."""
    text = "".join("\\n".join(line.splitlines()) + "\n" for line in lines)
    return {LEFT_OUT_FILE: text.encode(errors="backslashreplace")} if lines else {}


def read_left_out(folder: Location) -> list[str]:
    file = folder / LEFT_OUT_FILE
    return file.read_bytes().decode().splitlines() if file.exists() else []


class TableWriter:
    """Starts a table, or takes up an unfinished one. It never touches a finished one."""

    def __init__(self, folder: Location) -> None:
        self._folder, self._marker = folder, folder / UNFINISHED
        if not self._marker.exists() and (folder.is_file() or folder.children()):
            raise InputError(f"{folder} already exists. Choose a new folder, or delete it first.")
        self._earlier = set(folder.children())
        self.parts, self._marked = 0, False

    def earlier_note(self) -> Any:
        """The note that an interrupted writer left in the next file, if it got that far."""
        try:
            return self._next in self._earlier and _note(self._next)
        except pa.ArrowInvalid:  # The machine went down before the disk had it all.
            return None

    def keep(self) -> None:
        """Leave the next file as the interrupted writer made it, or for another writer to make."""
        self._earlier.discard(self._next)
        self.parts += 1

    def add(self, rows: Sequence[Row], note: Mapping[str, Any] | None = None) -> None:
        batch = pa.RecordBatch.from_pylist(rows, pa.schema([*LABELS, *BULK]))
        stamp = hashlib.sha256(batch.serialize()).hexdigest()
        metadata = {FORMAT_KEY: str(FORMAT), NOTE_KEY: json.dumps(note), STAMP_KEY: stamp}
        if not self._marked:
            self._marker.write_bytes(b"")
            self._marked = True
        table = pa.table(batch).replace_schema_metadata(metadata)
        self._next.write_bytes(to_parquet(table, {LISTED_KEY: PARTS_FILE}))
        self.keep()

    def finish(self, extras: Mapping[str, bytes | pa.Buffer] | None = None) -> None:
        """`extras` are files to put beside the faces, by name."""
        for file in self._earlier:
            if file.name.startswith(("part-", "_")) and file != self._marker:
                file.delete()
        for name, content in (extras or {}).items():
            (self._folder / name).write_bytes(content)
        if parts := [_part(self._folder, number) for number in range(self.parts)]:
            stamps = map(stamp_of, in_threads(_metadata, parts))
            listed = {
                "parts": {part.name: stamp for part, stamp in zip(parts, stamps, strict=True)},
                "extras": [name for name in extras or () if name.endswith(".parquet")],
            }
            (self._folder / PARTS_FILE).write_json(listed)
        self._marker.delete()

    def abandon(self) -> None:
        """Remove the files so far, and so leave the folder free for another table."""
        self._earlier |= {_part(self._folder, number) for number in range(self.parts)}
        self.parts = 0
        self.finish()

    @property
    def _next(self) -> Location:
        return _part(self._folder, self.parts)


def read_notes(folder: Location, parts: int) -> Iterator[Any]:
    """The note in each of a table's first files."""
    return in_threads(_note, (_part(folder, number) for number in range(parts)))


def _part(folder: Location, number: int) -> Location:
    return folder / part_name(number)


def _metadata(part: Location) -> Any:
    return pq.read_schema(part.open()).metadata


def _note(part: Location) -> Any:
    return json.loads(_metadata(part)[NOTE_KEY])


def to_parquet(table: pa.Table, footer: Mapping[bytes, str] | None = None) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    small = [name for name in table.column_names if name not in BULK.names]
    with pq.ParquetWriter(sink, table.schema, use_dictionary=small, write_statistics=small) as file:
        file.write_table(table, ROWS_PER_GROUP)
        file.add_key_value_metadata(footer or {})
    return sink.getvalue()


def write_parquet(table: pa.Table, file: Location) -> None:
    file.write_bytes(to_parquet(table))
