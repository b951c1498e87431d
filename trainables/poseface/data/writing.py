"""Writes face tables, a file at a time. Until the last is written, readers refuse the table."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from poseface.data.columns import BULK, FORMAT, FORMAT_KEY, LABELS, UNFINISHED
from poseface.data.face import Face
from poseface.data.fingerprints import fingerprint
from poseface.data.images import encode
from poseface.data.threads import in_batches, in_threads
from poseface.errors import InputError
from poseface.location import Location

Row = dict[str, object]

ROWS_PER_FILE = 1024
ROWS_PER_GROUP = 256
"""The fewest rows that a reader can fetch."""
LEFT_OUT_FILE = "_left_out.txt"
_NOTE_KEY = b"posetune.note"


def write_table(faces: Iterable[Face], folder: Location) -> None:
    writer = TableWriter(folder)
    for part in in_batches(map(to_row, faces), ROWS_PER_FILE):
        writer.add(part)
    writer.finish()


def to_row(face: Face) -> Row:
    row = {k: v.ravel() if isinstance(v, np.ndarray) else v for k, v in vars(face).items()}
    return row | {"image": face.file or encode(face.image), "fingerprint": fingerprint(face.image)}


def left_out_file(lines: Sequence[str]) -> dict[str, bytes]:
    """For `TableWriter.finish`: the photos that have no row, each with the reason."""
    return {LEFT_OUT_FILE: "".join(f"{line}\n" for line in lines).encode()} if lines else {}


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
        metadata = {FORMAT_KEY: str(FORMAT), _NOTE_KEY: json.dumps(note)}
        if not self._marked:
            self._marker.write_bytes(b"")
            self._marked = True
        write_parquet(pa.Table.from_pylist(rows, pa.schema([*LABELS, *BULK], metadata)), self._next)
        self.keep()

    def finish(self, extras: Mapping[str, bytes | pa.Buffer] | None = None) -> None:
        """`extras` are files to put beside the faces, by name."""
        for file in self._earlier:
            if file.name.startswith(("part-", "_")) and file != self._marker:
                file.delete()
        for name, content in (extras or {}).items():
            (self._folder / name).write_bytes(content)
        self._marker.delete()

    def abandon(self) -> None:
        """Remove the files so far, and so leave the folder free for another table."""
        self._earlier |= {_part(self._folder, number) for number in range(self.parts)}
        self.finish()

    @property
    def _next(self) -> Location:
        return _part(self._folder, self.parts)


def read_notes(folder: Location, parts: int) -> Iterator[Any]:
    """The note in each of a table's first files."""
    return in_threads(_note, (_part(folder, number) for number in range(parts)))


def _part(folder: Location, number: int) -> Location:
    return folder / f"part-{number:05}.parquet"


def _note(part: Location) -> Any:
    return json.loads(pq.read_schema(part.open()).metadata[_NOTE_KEY])


def to_parquet(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    small = [name for name in table.column_names if name not in BULK.names]
    pq.write_table(table, sink, ROWS_PER_GROUP, use_dictionary=small, write_statistics=small)
    return sink.getvalue()


def write_parquet(table: pa.Table, file: Location) -> None:
    file.write_bytes(to_parquet(table))
