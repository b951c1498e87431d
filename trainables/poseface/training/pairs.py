"""Draws genuine pairs: a near-frontal reference, and a non-frontal peer of the same person.

Where a table marks them, a gallery face is the reference and a probe is the peer.
"""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from poseface.data.roles import is_peer, is_reference
from poseface.data.selection import class_numbers
from poseface.training.loop import shuffled_batches


class PairSampler:
    """The pairs among one fold's training rows. A person who lacks either kind of face has none."""

    def __init__(self, labels: pa.Table, training: NDArray[np.bool_]) -> None:
        self._class = np.full(len(labels), -1)
        self._class[training] = class_numbers(labels.filter(training))
        frontal = np.flatnonzero(is_reference(labels) & training)
        self._references = frontal[np.argsort(self._class[frontal], kind="stable")]
        self._count = np.bincount(self._class[frontal], minlength=self._class.max() + 1)
        self._first = self._count.cumsum() - self._count
        self._peers = np.flatnonzero(is_peer(labels) & training & (self._count[self._class] > 0))

    def __len__(self) -> int:
        return len(self._peers)

    def draw(
        self, random: np.random.Generator, steps: int, batch_size: int, mirror: bool
    ) -> NDArray[np.int64]:
        """[3, steps, batch_size]: the references' rows, the peers' rows, and their classes.

        A mirrored face's row is its own plus the number of rows. Within a step, one person's pairs
        have the same reference, so that it is computed once.
        """
        peers = self._peers[shuffled_batches(random, len(self), steps, batch_size)]
        classes = self._class[peers]
        references = self._references[self._first[classes] + random.integers(self._count[classes])]
        mirrored = random.integers(2, size=(2, steps, batch_size)) * mirror * len(self._class)
        in_step = classes + len(self._count) * np.arange(steps)[:, None]
        _, first, same = np.unique(in_step, return_index=True, return_inverse=True)
        return np.stack(
            [(references + mirrored[0]).flat[first[same]], peers + mirrored[1], classes]
        )


def without_repeats(rows: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Along the last axis: the different rows, padded with 0, and each row's place among them."""
    order = rows.argsort(-1)
    in_order = np.take_along_axis(rows, order, -1)
    places = (np.diff(in_order, prepend=in_order[..., :1]) > 0).cumsum(-1)
    different, which = np.zeros_like(rows), np.empty_like(rows)
    np.put_along_axis(different, places, in_order, -1)
    np.put_along_axis(which, order, places, -1)
    return different, which
