"""Draws genuine pairs: a near-frontal reference, and a non-frontal peer of the same person.

Where a table marks them, a gallery face is the reference and a probe is the peer.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from poseface.data.roles import is_peer, is_reference
from poseface.data.selection import class_numbers
from poseface.training.loop import shuffled_batches

PERSON = "person"
"""A column with each face's place in the first stage's classifier."""


def in_any_pair(labels: pa.Table) -> NDArray[np.bool_]:
    """A person who lacks either kind of face has no pairs."""
    person, references, peers = class_numbers(labels), is_reference(labels), is_peer(labels)
    return (references | peers) & np.isin(person, np.intersect1d(person[references], person[peers]))


class PairSampler:
    """The pairs among one fold's training faces."""

    def __init__(self, labels: pa.Table) -> None:
        known = PERSON in labels.column_names
        self._class = np.asarray(labels[PERSON] if known else class_numbers(labels), np.int32)
        frontal = np.flatnonzero(is_reference(labels)).astype(np.int32)
        self._references = frontal[np.argsort(self._class[frontal], kind="stable")]
        self._count = np.bincount(self._class[frontal], minlength=self._class.max() + 1)
        self._first = self._count.cumsum() - self._count
        peers = is_peer(labels) & (self._count[self._class] > 0)
        self._peers = np.flatnonzero(peers).astype(np.int32)

    def __len__(self) -> int:
        return len(self._peers)

    def draw(
        self, random: np.random.Generator, steps: int, batch_size: int, mirror: bool
    ) -> NDArray[np.int64]:
        """[3, steps, batch_size]: the references' rows, the peers' rows, and their classes.

        A mirrored face's row is its own plus the number of rows. Within a step, one person's pairs
        have the same reference, so that it is computed once.
        """
        return next(self.blocks(random, steps, batch_size, mirror, steps))

    def blocks(
        self, random: np.random.Generator, steps: int, batch_size: int, mirror: bool, a_block: int
    ) -> Iterator[NDArray[np.int64]]:
        """The same, this many steps at a time."""
        order = self._peers[shuffled_batches(random, len(self), steps, batch_size)]
        for start in range(0, steps, a_block):
            classes = self._class[peers := order[start : start + a_block]].astype(np.int64)
            chosen = self._first[classes] + random.integers(self._count[classes])
            mirrored = random.integers(2, size=(2, *peers.shape)) * mirror * len(self._class)
            in_step = classes + len(self._count) * np.arange(len(peers))[:, None]
            _, first, same = np.unique(in_step, return_index=True, return_inverse=True)
            references = (self._references[chosen] + mirrored[0]).flat[first[same]]
            yield np.stack([references, peers + mirrored[1], classes])


def without_repeats(rows: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Along the last axis: the different rows, padded with 0, and each row's place among them."""
    order = rows.argsort(-1)
    in_order = np.take_along_axis(rows, order, -1)
    places = (np.diff(in_order, prepend=in_order[..., :1]) > 0).cumsum(-1)
    different, which = np.zeros_like(rows), np.empty_like(rows)
    np.put_along_axis(different, places, in_order, -1)
    np.put_along_axis(which, order, places, -1)
    return different, which
