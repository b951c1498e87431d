"""Reads and checks a face table."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from poseface.data.columns import FORMAT, FORMAT_KEY, LABELS, LIST_LENGTHS, REQUIRED, UNFINISHED
from poseface.data.face import Role, SplitName
from poseface.data.formats import check_format
from poseface.data.parts import Part, require_whole
from poseface.errors import InputError
from poseface.location import Location

Rows = NDArray[np.intp]
"""Row numbers, ascending."""

_ROWS_AT_ONCE = 256
_ROWS_HASHED_AT_ONCE = 4096


def is_synthetic(labels: pa.Table) -> bool:
    """Whether any of these faces was rendered."""
    return bool(pc.any(labels["synthetic"]).as_py())


class FaceTable:
    """A checked table. Labels are held in memory; images are streamed."""

    def __init__(self, folder: Location, lists: bool = True) -> None:
        """Without `lists`, the landmarks and the like, which are most of the labels, are null."""
        if not folder.exists():
            raise InputError(
                f"The face table {folder} does not exist. `posetune import` makes one."
            )
        self.folder = folder
        files = [folder] if folder.is_file() else self._finished_parts()
        with ThreadPoolExecutor() as pool:
            parts = dict(zip(files, pool.map(partial(_read_part, lists=lists), files), strict=True))
        if files != [folder]:
            require_whole(folder, parts)
        self._sizes = {file: len(part.labels) for file, part in parts.items()}
        self.labels: pa.Table = pa.concat_tables(part.labels for part in parts.values())
        """Every column of `LABELS`, null where the table lacks it."""
        if not self.labels:
            raise InputError(f"The face table {folder} has no rows.")

    def _finished_parts(self) -> list[Location]:
        if (self.folder / UNFINISHED).exists():
            raise InputError(f"The import of {self.folder} did not finish. Run it again.")
        if parts := [p for p in self.folder.children(".parquet") if not p.name.startswith("_")]:
            return parts
        raise InputError(
            f"{self.folder} is not a face table: it holds no Parquet files. "
            "`posetune import` makes one from photos."
        )

    def with_lists(self, rows: Rows) -> Iterator[pa.Table]:
        """All labels of these rows, read a part at a time."""
        for part, own in dealt(rows, self._sizes.values(), self._sizes):
            yield _read_part(part).labels.take(own)

    def images(self, rows: Rows | None = None) -> Iterator[bytes]:
        """These rows' encoded images (default: all)."""
        return (image or b"" for image in self.column("image", rows))

    def named_images(self, rows: Rows) -> Iterator[tuple[bytes, str]]:
        """Each with what an error calls it: the arguments of `decode`."""
        names = (f"Row {row} of {self.folder}" for row in rows.tolist())
        return zip(self.images(rows), names, strict=True)

    def column(self, name: str, rows: Rows | None = None) -> Iterator[bytes | None]:
        """A binary column's values. Only the row groups that hold these rows are read."""
        rows = np.arange(len(self.labels)) if rows is None else rows
        for part, in_part in dealt(rows, self._sizes.values(), self._sizes):
            file = pq.ParquetFile(part.open())
            if name not in file.schema_arrow.names:
                yield from [None] * len(in_part)
                continue
            groups = range(file.num_row_groups)
            sizes = (file.metadata.row_group(group).num_rows for group in groups)
            for group, wanted in dealt(in_part, sizes, groups):
                try:
                    for batch in file.iter_batches(_ROWS_AT_ONCE, [group], [name], False):
                        here = np.searchsorted(wanted, len(batch))
                        yield from batch[name].take(wanted[:here]).to_pylist()
                        wanted = wanted[here:] - len(batch)
                except (pa.ArrowException, OSError) as error:
                    raise _unreadable(part, error) from error

    @cached_property
    def image_hashes(self) -> list[bytes]:
        return [hashlib.sha256(image).digest() for image in self.images()]

    @cached_property
    def digest(self) -> str:
        """A hash of the rows: the same wherever the table lies and however it is cut into files.

        An empty column does not count, so the format can gain columns without changing it.
        """
        digest = hashlib.sha256(b"".join(self.image_hashes))
        for name, column in zip(self.labels.column_names, self.labels.columns, strict=True):
            if column.null_count < len(column):
                digest.update(name.encode())
                for start in range(0, len(column), _ROWS_HASHED_AT_ONCE):
                    digest.update(_as_bytes(column.slice(start, _ROWS_HASHED_AT_ONCE)))
        return digest.hexdigest()


def dealt[T](rows: Rows, sizes: Iterable[int], holders: Iterable[T]) -> Iterator[tuple[T, Rows]]:
    """Each of these consecutive holders that has some of the rows, and its own numbers for them."""
    start = 0
    for holder, size in zip(holders, sizes, strict=True):
        first, end = np.searchsorted(rows, (start, start + size))
        if first < end:
            yield holder, rows[first:end] - start
        start += size


def _as_bytes(values: pa.ChunkedArray) -> bytes:
    if pa.types.is_list(values.type):
        return _as_bytes(values.is_valid()) + _as_bytes(pc.list_flatten(values))
    if pa.types.is_floating(values.type):
        return bytes(values.to_numpy().tobytes())
    return json.dumps(values.to_numpy().tolist()).encode()


def _unreadable(part: Location, error: Exception) -> InputError:
    return InputError(f"{part} cannot be read as part of a face table: {error}")


def _read_part(part: Location, lists: bool = True) -> Part:
    try:
        file = pq.ParquetFile(source := part.open())
        _check_schema(file.schema_arrow, part)
        stored = set(file.schema_arrow.names).difference(() if lists else LIST_LENGTHS)
        found = file.read([name for name in LABELS.names if name in stored], use_threads=False)
        labels = pa.table(
            [found[name] if name in stored else pa.nulls(len(found)) for name in LABELS.names],
            schema=LABELS,
        )
    except (pa.ArrowException, OSError) as error:
        raise _unreadable(part, error) from error
    _check_values(labels, part)
    metadata, footer = file.schema_arrow.metadata, file.metadata.metadata
    return Part(labels, source.size(), metadata or {}, footer or {})


def _check_schema(schema: pa.Schema, part: Location) -> None:
    check_format(schema, FORMAT_KEY, FORMAT, part)
    if missing := [name for name in REQUIRED if name not in schema.names]:
        raise InputError(f"{part} is not part of a face table: it lacks {', '.join(missing)}.")
    if (kind := schema.field("image").type) not in (pa.binary(), pa.large_binary()):
        raise InputError(f"{part}: the image column must hold image files as bytes, not {kind}.")


def _check_values(labels: pa.Table, part: Location) -> None:
    if nameless := labels["identity"].null_count:
        raise InputError(f"{part}: {nameless} rows have no identity.")
    for name in ("yaw_deg", "pitch_deg", "roll_deg"):
        angles = labels[name].to_numpy()
        if len(beyond := angles[np.abs(angles) > 180]):
            raise InputError(f"{part}: {name} must lie between -180 and 180, not {beyond[0]:g}.")
    for name, length in LIST_LENGTHS.items():
        if pc.any(pc.not_equal(pc.list_value_length(labels[name]), length)).as_py():
            raise InputError(f"{part}: each row's {name} must be {length} numbers, or null.")
    if unknown := set(labels["split"].unique().to_pylist()) - {None, *get_args(SplitName)}:
        raise InputError(f"{part}: split must be train, validation or test, not {min(unknown)}.")
    if unknown := set(labels["role"].unique().to_pylist()) - {None, *get_args(Role)}:
        raise InputError(f"{part}: role must be gallery or probe, not {min(unknown)}.")
