"""The faces that one stage works on: chosen people of the target table, and all of the others."""

import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from poseface.data.face import Image
from poseface.data.images import decode, fitted, resize
from poseface.data.table import FaceTable, Rows
from poseface.data.threads import in_threads
from poseface.errors import InputError, suggest
from poseface.location import Location

Pixels = NDArray[np.uint8]
"""RGB, [faces, height, width, 3]."""
Runs = tuple[tuple[int, int], ...]
"""Rows of one table, as the start and the end of each unbroken run."""

VIEW = "view"
_BATCH = 64
_AFTER_PREFIX = "\x1f"


class Selection:
    """Rows of several tables, in order. The last table is the target.

    `people` names identities of the target; `None` takes them all. An identity of another table is
    another person even under the same name, so it gets that table's number as a prefix.
    `barred` has, for each table, the rows that a study must not use.
    `views` is a table of synthetic views of these faces. They come last, marked as `view`.
    """

    def __init__(
        self,
        tables: Sequence[Location | FaceTable],
        people: Collection[str] | None = None,
        barred: Sequence[Runs] = (),
        views: Location | None = None,
        lists: bool = True,
    ) -> None:
        self._tables = [t if isinstance(t, FaceTable) else FaceTable(t, lists) for t in tables]
        kept = [np.ones(len(table.labels), bool) for table in self._tables]
        if people is not None:
            kept[-1] = is_among(self._tables[-1].labels, people)
        for mask, runs in zip(kept, barred, strict=False):
            for start, end in runs:
                mask[start:end] = False
        self._kept = [np.flatnonzero(mask) for mask in kept]
        everyone = joined([table.labels for table in self._tables])
        self.labels: pa.Table = everyone.filter(np.concatenate(kept))
        if views:
            self._tables.append(made := FaceTable(views, lists))
            self._kept.append(np.arange(len(made.labels)))
            marks = np.repeat([False, True], [len(self.labels), len(made.labels)])
            self.labels = pa.concat_tables([self.labels, made.labels]).append_column(VIEW, [marks])

    def __len__(self) -> int:
        return len(self.labels)

    def batches(self, size: tuple[int, int], rows: Rows | None = None) -> Iterator[Pixels]:
        """The images of these rows (default: all) at this height and width, decoded in threads."""

        def decoded(batch: tuple[tuple[bytes, str], ...]) -> Pixels:
            return np.stack([fitted(decode(*image), *size) for image in batch])

        images = self._named_images(np.arange(len(self)) if rows is None else rows)
        yield from in_threads(decoded, batched(images, _BATCH))

    def pixels(self, size: tuple[int, int], rows: Rows | None = None) -> Pixels:
        """The same, decoded once into a nameless file: the system pages it and cleans it up."""
        with tempfile.TemporaryFile() as file:
            for batch in self.batches(size, rows):
                file.write(batch.data)
            file.flush()
            return np.memmap(file, np.uint8, "r+").reshape(-1, *size, 3)

    def images(self, rows: Rows) -> list[Image]:
        """As they are stored."""
        return [decode(*named) for named in self._named_images(rows)]

    def with_lists(self, rows: Rows) -> pa.Table:
        """All labels of these rows, in any order, as their own tables have them."""
        distinct, places = np.unique(rows, return_inverse=True)
        parts = (part for table, own in self._by_table(distinct) for part in table.with_lists(own))
        labels = pa.concat_tables(parts)
        return labels if np.array_equal(distinct, rows) else labels.take(places)

    def _named_images(self, rows: Rows) -> Iterator[tuple[bytes, str]]:
        for table, own in self._by_table(rows):
            yield from table.named_images(own)

    def _by_table(self, rows: Rows) -> Iterator[tuple[FaceTable, Rows]]:
        for table, kept in zip(self._tables, self._kept, strict=True):
            yield table, kept[rows[(rows >= 0) & (rows < len(kept))]]
            rows = rows - len(kept)


@dataclass(frozen=True)
class Faces:
    """Which faces a stage sees: the arguments of a `Selection`, which opens their tables."""

    tables: list[Location]
    people: tuple[str, ...] | None = None
    barred: tuple[Runs, ...] = ()
    views: Location | None = None

    def open(self, lists: bool = True) -> Selection:
        return Selection(self.tables, self.people, self.barred, self.views, lists)


def joined(tables: Sequence[pa.Table]) -> pa.Table:
    """These tables' labels as one, with a prefix on every identity but the last table's."""
    return pa.concat_tables([*(_prefixed(t, i) for i, t in enumerate(tables[:-1])), tables[-1]])


def views_of(pixels: Pixels, mirrored: bool) -> list[Pixels]:
    """The images as they are, and then their mirrors if those are asked for."""
    return [pixels, np.ascontiguousarray(pixels[:, :, ::-1])] if mirrored else [pixels]


def from_afar(pixels: Pixels, side_px: int | None) -> Pixels:
    """As a distant camera would see them: shrunk to this side, and enlarged again."""
    if side_px is None or side_px >= pixels.shape[1]:
        return pixels
    height, width = pixels.shape[1:3]
    small = side_px, max(1, round(side_px * width / height))
    return np.stack([resize(resize(each, *small), height, width) for each in pixels])


def to_runs(mask: NDArray[np.bool_]) -> Runs:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return tuple(zip(edges[::2], edges[1::2], strict=True))


def is_among(labels: pa.Table, people: Collection[str]) -> NDArray[np.bool_]:
    """Which rows show one of these people."""
    return np.array(pc.is_in(labels["identity"], pa.array(list(people), pa.string())), bool)


def is_view(labels: pa.Table) -> NDArray[np.bool_]:
    """Which rows of a selection were made from its photos."""
    return np.array(labels[VIEW] if VIEW in labels.column_names else np.zeros(len(labels)), bool)


def is_of_another(labels: pa.Table) -> NDArray[np.bool_]:
    """Which rows of a selection are not the target's."""
    return np.array(pc.match_substring(labels["identity"], _AFTER_PREFIX), bool)


def labelled(labels: pa.Table, wanted: Mapping[str, Sequence[str]]) -> NDArray[np.bool_]:
    """Which rows have one of the values given for each column. No value means any."""
    rows = np.ones(len(labels), bool)
    for name, given in wanted.items():
        values = [given] if isinstance(given, str) else list(given)
        present = labels[name].drop_null().unique().to_pylist()
        if absent := [value for value in values if value not in present]:
            hint = suggest(absent[0], present) if present else "The table has no such labels."
            raise InputError(f"No face has the {name} {absent[0]}. {hint}")
        if values:
            rows &= np.array(pc.is_in(labels[name], pa.array(values)), bool)
    if not rows.any():
        raise InputError(f"No face has both that {' and that '.join(wanted)}.")
    return rows


def class_numbers(labels: pa.Table) -> NDArray[np.int64]:
    """Each row's place in a classifier over these people, who are in order of name."""
    return np.asarray(pc.rank(labels["identity"], tiebreaker="dense"), np.int64) - 1


def _prefixed(labels: pa.Table, number: int) -> pa.Table:
    names = pc.binary_join_element_wise(str(number), labels["identity"], _AFTER_PREFIX)
    return labels.set_column(labels.schema.get_field_index("identity"), "identity", names)
