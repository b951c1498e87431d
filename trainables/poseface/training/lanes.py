"""Deals faces into batches so that a worker needs only its own share of them.

Each place in a batch has a lane: a fixed, random part of the faces, shuffled anew every epoch. A
worker fills some of the places, so it reads only their lanes, and yet the batches are the same for
any number of workers.
"""

import numpy as np
from numpy.typing import NDArray

_LONGEST_BLOCK = 1024
_FEWEST_BLOCKS_A_LANE = 8


class Lanes:
    def __init__(self, faces: int, batch_size: int, seed: int) -> None:
        self.count = min(batch_size, faces)
        # Neighbours are stored together, so large data is dealt in blocks of them.
        block = np.clip(faces // (self.count * _FEWEST_BLOCKS_A_LANE), 1, _LONGEST_BLOCK)
        turns = np.random.default_rng(seed).permutation(faces)
        self._faces = np.argsort(turns[np.arange(faces) // block], kind="stable")
        self._edges = np.arange(self.count + 1) * faces // self.count

    def faces_of(self, lanes: slice) -> NDArray[np.intp]:
        return self._faces[self._edges[lanes.start] : self._edges[lanes.stop]]

    def epoch(self, random: np.random.Generator) -> NDArray[np.intp]:
        """[steps, lanes]: every face once. A lane that is one short repeats its first."""
        lengths = np.diff(self._edges)
        within = np.repeat(np.arange(self.count), lengths) + random.random(len(self._faces))
        steps = np.arange(lengths.max())[:, None]
        return np.asarray(self._faces[np.argsort(within)][self._edges[:-1] + steps % lengths])
