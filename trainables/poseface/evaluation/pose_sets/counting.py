"""Counts the rank-1 hits of many pose sets at once, from each pose's best match.

Put a probe's poses in order of their best score. Under a set, its answer is that of the highest
pose that the set has. So one small number a pose, its *key*, decides every set: twice the pose's
place from the bottom, plus one if its best match is right. A set hits where its highest key is odd.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import comb

import numpy as np
from numpy.typing import NDArray

from poseface.data.threads import in_threads
from poseface.evaluation.matching import beatable
from poseface.evaluation.pose_sets.gallery import Mask, Numbers, Vectors

Keys = NDArray[np.uint8]
"""[poses, probes]"""
Members = tuple[int, ...]
"""A set, as its poses' numbers in ascending order."""

MOST_POSES = 127
_LOW_BITS = 15
_BYTES_AT_ONCE = 2**19
_SETS_A_BLOCK = 2**15


def keys_of(own: Vectors, other: Vectors) -> Keys:
    """Of poses with equal scores, a wrong one is placed higher, so that a tie is a miss."""
    own = beatable(own)
    right = own > other
    order = np.lexsort((~right, np.maximum(own, other)), axis=0)
    keys = np.empty(own.shape, np.uint8)
    np.put_along_axis(keys, order, 2 * np.arange(1, len(own) + 1)[:, None], axis=0)
    return keys + right


def hits_of(keys: Keys, members: Sequence[int]) -> Mask:
    return np.asarray(keys[list(members)].max(0, initial=0) & 1, bool)


@dataclass(frozen=True)
class Block:
    """Some sets."""

    hits: NDArray[np.int32]
    """[cells, sets]"""
    sizes: Numbers
    costs: Numbers
    members: Callable[[int], Members]


class Counter:
    """Hits are counted apart in each `cell` of the probes."""

    def __init__(self, keys: Keys, costs: Numbers, cell: Numbers, cells: int) -> None:
        self.poses = len(keys)
        self._keys, self._costs, self._cell, self._cells = keys, costs, cell, cells
        # Each cell gets whole words of 64 probes, so that its hits are a count of bits.
        sizes = np.bincount(cell, minlength=cells)
        words = sizes // 64 + 1
        self._first_word = words.cumsum() - words
        order = np.argsort(cell, kind="stable")
        gaps = 64 * self._first_word - (sizes.cumsum() - sizes)
        self._padded = np.zeros((self.poses, 64 * words.sum()), np.uint8)
        self._padded[:, np.arange(len(cell)) + gaps[cell[order]]] = keys[:, order]

    def every_set(self) -> Iterator[Block]:
        """All sets, the empty one too, in the order of their bit masks.

        A pose decides exactly when a set misses the poses above it, and does not miss those and
        it. So each right pose adds 1 at the mask of the former and -1 at that of the latter, and a
        set's hits are the sum over the subsets of its complement.
        """
        order = np.argsort(~self._keys, axis=0, kind="stable")
        right = np.take_along_axis(self._keys, order, axis=0) & 1 == 1
        with_it = np.cumsum(1 << order, axis=0)[right]
        masks = np.concatenate([with_it - (1 << order[right]), with_it])
        signs = np.repeat([1.0, -1.0], len(with_it))
        cell = np.tile(np.broadcast_to(self._cell, right.shape)[right], 2)

        low = min(self.poses, _LOW_BITS)
        bits = np.arange(2**low)[:, None] >> np.arange(low) & 1
        sizes, costs = bits.sum(1), bits @ self._costs[:low]
        places = (masks % 2**low) * self._cells + cell

        def block(start: int) -> Block:
            missed = masks & start == 0
            sums = np.bincount(places[missed], signs[missed], 2**low * self._cells).astype(np.int32)
            for bit in range(low):
                halves = sums.reshape(-1, 2, self._cells << bit)
                halves[:, 1] += halves[:, 0]
            high = _members(start)
            return Block(
                sums.reshape(-1, self._cells)[::-1].T,
                sizes + len(high),
                costs + self._costs[list(high)].sum(),
                lambda place: _members(start + place),
            )

        return in_threads(block, range(0, 2**self.poses, 2**low))

    def sets_up_to(self, size: int) -> Iterator[Block]:
        """All sets of no more than this size, by size and then in the order of their masks."""
        sets = np.zeros((1, 0), np.uint8)
        yield self.listed(sets)
        for length in range(min(size, self.poses)):
            # The sets below a pose are the first of the shorter ones.
            below = [comb(pose, length) for pose in range(self.poses)]
            last = np.repeat(np.arange(self.poses, dtype=np.uint8), below)
            sets = np.column_stack([np.concatenate([sets[:count] for count in below]), last])
            starts = range(_SETS_A_BLOCK, len(sets), _SETS_A_BLOCK)
            yield from in_threads(self.listed, np.split(sets, starts))

    def listed(self, sets: NDArray[np.uint8]) -> Block:
        """`sets` is [sets, size]."""
        step = max(1, _BYTES_AT_ONCE // self._padded.shape[1])
        hits = [
            self._hits(self._padded[sets[start : start + step].T].max(0, initial=0))
            for start in range(0, len(sets), step)
        ]
        return Block(
            np.concatenate(hits).T,
            np.full(len(sets), sets.shape[1]),
            self._costs[sets].sum(1),
            lambda place: tuple(sets[place].tolist()),
        )

    def neighbours(self, members: Members, drop: bool, add: bool) -> Block:
        """The sets that are this one with one pose dropped, one added, or both."""
        inside = self._padded[list(members)]
        rest = [pose for pose in range(self.poses) if pose not in members]
        highest = inside.max(0, initial=0, keepdims=True)
        if drop:
            second = np.sort(np.vstack([inside[:1] * 0, inside]), axis=0, kind="stable")[-2]
            highest = np.where(inside == highest, second, highest)
        added = self._padded[rest] if add else inside[:1] * 0
        step = max(1, 8 * _BYTES_AT_ONCE // added.size)
        hits = [
            self._hits(np.maximum(highest[start : start + step, None], added))
            for start in range(0, len(highest), step)
        ]
        lost = self._costs[list(members)] if drop else np.zeros(1, np.intp)
        gained = self._costs[rest] if add else np.zeros(1, np.intp)
        costs = (self._costs[list(members)].sum() - lost[:, None] + gained).ravel()

        def changed(place: int) -> Members:
            out, new = divmod(place, len(gained))
            kept = members[:out] + members[out + 1 :] if drop else members
            return tuple(sorted([*kept, *rest[new : new + add]]))

        sizes = np.full(len(costs), len(members) - drop + add)
        return Block(np.concatenate(hits).T, sizes, costs, changed)

    def _hits(self, highest: Keys) -> NDArray[np.int32]:
        """[..., padded probes] to [sets, cells]."""
        words = np.packbits(highest & 1).view(np.uint64).reshape(-1, self._padded.shape[1] // 64)
        return np.add.reduceat(np.bitwise_count(words), self._first_word, axis=1, dtype=np.int32)


def _members(mask: int) -> Members:
    return tuple(pose for pose in range(mask.bit_length()) if mask >> pose & 1)
