"""Finds copies of a picture among many, without comparing each with all.

Each fingerprint gets several 64-bit codes, whose bits are the sides of random planes that it lies
on. Sorted by one code, a copy nearly always stands next to its original; under several, it is
hardly ever missed. Only such neighbours are compared in full.
"""

from collections.abc import Iterator, Sequence
from itertools import batched, chain
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from poseface.data.fingerprints import (
    SIDE,
    TOLERANCE,
    Fingerprints,
    distances,
    fingerprint,
    standardised,
)
from poseface.data.images import decode
from poseface.data.table import FaceTable
from poseface.data.threads import in_threads

Sides = NDArray[np.intp]
"""A number for each row of the tables. A row whose number is negative takes no part."""

_CODES = 16
_FREQUENCIES = 16
_MOST_BITS_APART = _CODES * 64 // 6
_AT_ONCE = 4096


class Copy(NamedTuple):
    kind: Literal["photo", "re-encoded copy", "mirrored copy"]
    row: int
    other: int


class CopyFinder:
    """A row has up to two pictures: its crop, and the photo that this was cut from.

    Crops alone would not do, as a detector places the crop of a copy a little differently.
    """

    def __init__(self, tables: Sequence[FaceTable]) -> None:
        count = sum(len(table.labels) for table in tables)
        self._prints = np.zeros((2 * count, SIDE, SIDE), np.uint8)
        rows = []
        for place, (row, found) in enumerate(_fingerprints(tables)):
            self._prints[place].data.cast("B")[:] = found
            rows.append(row)
        self._rows = np.array(rows)
        self._codes = _codes(self._prints[: len(rows)])
        self._orders = [np.argsort(code).astype(np.int32) for code in self._codes.T]
        hashes = b"".join(chain.from_iterable(table.image_hashes for table in tables))
        self._files = np.frombuffer(hashes, np.uint64)[::4]

    def across(self, sides: Sides) -> list[Copy]:
        """Copies between rows of different sides. Of several copies of one picture, some."""
        same = _neighbours(np.argsort(self._files, kind="stable"), sides)
        same = same[self._files[same[:, 0]] == self._files[same[:, 1]]]
        found = {(row, other): Copy("photo", row, other) for row, other in same.tolist()}
        for pairs in _in_chunks(self._candidates(sides[self._rows])):
            plain, mirrored = distances(self._prints[pairs[:, 0]], self._prints[pairs[:, 1]])
            for at in np.flatnonzero(np.fmin(plain, mirrored) <= TOLERANCE):
                row, other = sorted(self._rows[pairs[at]].tolist())
                copy = Copy("re-encoded copy", row, other)
                if mirrored[at] < plain[at] or not plain[at]:
                    copy = copy._replace(kind="mirrored copy" if plain[at] else "photo")
                found.setdefault((row, other), copy)
        return [found[pair] for pair in sorted(found)]

    def _candidates(self, sides: Sides) -> NDArray[np.intp]:
        near = []
        for order in self._orders:
            for pairs in _in_chunks(_neighbours(order, sides)):
                apart = np.bitwise_count(self._codes[pairs[:, 0]] ^ self._codes[pairs[:, 1]])
                near.append(pairs[apart.sum(1) <= _MOST_BITS_APART] @ (len(sides), 1))
        pairs = np.unique(np.concatenate([np.empty(0, np.intp), *near]))
        return np.stack(np.divmod(pairs, len(sides)), axis=1)


def _neighbours(order: NDArray[np.integer], sides: Sides) -> NDArray[np.intp]:
    """[pairs, 2], the lower first: each item with the nearest of another side, on either hand."""
    order = order[sides[order] >= 0].astype(np.intp)
    starts = np.flatnonzero(np.diff(sides[order], prepend=-1))
    lengths = np.diff(starts, append=len(order))
    pairs = []
    for beside in (np.repeat(starts - 1, lengths), np.repeat(starts + lengths, lengths)):
        exists = (beside >= 0) & (beside < len(order))
        one, other = order[exists], order[beside[exists]]
        pairs.append(np.stack([np.minimum(one, other), np.maximum(one, other)], axis=1))
    return np.concatenate(pairs)


def _fingerprints(tables: Sequence[FaceTable]) -> Iterator[tuple[int, bytes]]:
    start = 0
    for table in tables:
        for column in ("fingerprint", "photo_fingerprint"):
            lacking = []
            for row, found in enumerate(table.column(column)):
                if found and len(found) == SIDE**2:
                    yield start + row, found
                elif column == "fingerprint":
                    lacking.append(row)
            yield from ((start + row, found) for row, found in _computed(table, lacking))
        start += len(table.labels)


def _computed(table: FaceTable, rows: list[int]) -> Iterator[tuple[int, bytes]]:
    """For a table that other software made."""

    def of(batch: tuple[tuple[bytes, str], ...]) -> list[bytes]:
        return [fingerprint(decode(*named)) for named in batch]

    batches = batched(table.named_images(np.array(rows, np.intp)), 64)
    return zip(rows, chain.from_iterable(in_threads(of, batches)), strict=True)


def _codes(prints: Fingerprints) -> NDArray[np.uint64]:
    """[pictures, codes]. The planes are symmetric, so a mirror image has the same codes."""
    steps = np.arange(_FREQUENCIES)
    waves = np.cos(np.pi / SIDE * np.outer(np.arange(SIDE) + 0.5, steps))
    # All faces share the coarse waves, so the finer ones weigh more.
    weights = np.hypot(steps[:, None], steps[::2])
    basis = np.einsum("yv,xu,vu->yxvu", waves, waves[:, ::2], weights).reshape(SIDE**2, -1)
    basis = basis.astype(np.float32)
    planes = np.random.default_rng(0).standard_normal((basis.shape[1], _CODES * 64), np.float32)

    def spectra(some: Fingerprints) -> NDArray[np.float32]:
        return np.asarray(np.nan_to_num(standardised(some).reshape(len(some), -1) @ basis))

    centre = spectra(prints[:: 1 + len(prints) // _AT_ONCE]).mean(0)
    bits = [np.packbits((spectra(some) - centre) @ planes > 0, 1) for some in _in_chunks(prints)]
    return np.concatenate(bits).view(np.uint64)


def _in_chunks[T: np.generic](array: NDArray[T]) -> Iterator[NDArray[T]]:
    return (array[start : start + _AT_ONCE] for start in range(0, len(array), _AT_ONCE))
