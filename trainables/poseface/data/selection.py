"""The faces that one stage works on: chosen people of the target table, and all of the others."""

import tempfile
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, compress, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from poseface.data.images import decode, resize
from poseface.data.table import FaceTable
from poseface.location import Location

Pixels = NDArray[np.uint8]
"""RGB, [faces, height, width, 3]."""

_BATCH = 64


class Selection:
    """Rows of several tables, in order. The last table is the target.

    `people` names identities of the target; `None` takes them all. An identity of another table is
    another person even under the same name, so it gets that table's number as a prefix.
    """

    def __init__(self, tables: Sequence[Location], people: Collection[str] | None = None) -> None:
        self._tables = [FaceTable(folder) for folder in tables]
        *others, target = (table.labels for table in self._tables)
        everyone = pa.concat_tables([*(_prefixed(t, i) for i, t in enumerate(others)), target])
        self._kept = np.ones(len(everyone), bool)
        if people is not None:
            self._kept[-len(target) :] = is_among(target, people)
        self.labels: pa.Table = everyone.filter(self._kept)

    def __len__(self) -> int:
        return len(self.labels)

    def batches(self, size: tuple[int, int], rows: range | None = None) -> Iterator[Pixels]:
        """The images of these rows (default: all) at this height and width, decoded in threads."""
        rows = range(len(self)) if rows is None else rows
        everything = chain.from_iterable(map(_named_images, self._tables))
        photos = islice(compress(everything, self._kept), rows.start, rows.stop)
        with ThreadPoolExecutor() as pool:
            while batch := list(islice(photos, _BATCH)):
                yield np.stack(list(pool.map(lambda p: resize(decode(*p), *size), batch)))

    def pixels(self, size: tuple[int, int]) -> Pixels:
        """Every image, decoded once into a nameless file: the system pages it and cleans it up."""
        with tempfile.TemporaryFile() as file:
            for batch in self.batches(size):
                file.write(batch.data)
            file.flush()
            return np.memmap(file, np.uint8, "r+", shape=(len(self), *size, 3))


def is_among(labels: pa.Table, people: Collection[str]) -> NDArray[np.bool_]:
    """Which rows show one of these people."""
    return np.asarray(pc.is_in(labels["identity"], pa.array(list(people), pa.string())), bool)


def class_numbers(labels: pa.Table) -> NDArray[np.int64]:
    """Each row's place in a classifier over these people, who are in order of name."""
    return np.asarray(pc.rank(labels["identity"], tiebreaker="dense"), np.int64) - 1


def _prefixed(labels: pa.Table, number: int) -> pa.Table:
    names = pc.binary_join_element_wise(str(number), labels["identity"], "\x1f")
    return labels.set_column(labels.schema.get_field_index("identity"), "identity", names)


def _named_images(table: FaceTable) -> Iterator[tuple[bytes, str]]:
    return ((image, f"Row {row} of {table.folder}") for row, image in enumerate(table.images()))
