"""Finds the best pose set at each cost, once for each way of leaving groups of people out.

Up to 24 poses, every set is counted. Beyond that, every set of up to 4 is, and larger ones are
found by adding or dropping one pose at a time and then swapping poses while that helps.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from poseface.evaluation.pose_sets.counting import Block, Counter, Keys, Members
from poseface.evaluation.pose_sets.gallery import Numbers

LeftOut = frozenset[int]
"""The groups that a choice may not look at."""
Scores = NDArray[np.float64]

EXACT_POSES = 24
EXACT_SIZE = 4
_TIE_BREAK = 1e-8


def worth(hits: NDArray[np.floating], probes: NDArray[np.floating], worst: bool) -> Scores:
    """What is maximised, from [..., bins, sets] hits and [..., bins, 1] probes.

    For `worst`, bin 0 holds the probes of unknown yaw, and mean rank-1 breaks ties.
    """
    mean = hits.sum(-2).astype(np.float64) / probes.sum(-2).clip(min=1)
    if not worst:
        return np.asarray(mean)
    # An empty bin is never the worst.
    rates = (hits[..., 1:, :] + (probes[..., 1:, :] == 0)) / probes[..., 1:, :].clip(min=1)
    return np.asarray(rates.min(-2) + _TIE_BREAK * mean)


@dataclass(frozen=True)
class Problem:
    keys: Keys
    costs: Numbers
    """Whole numbers, one a pose."""
    group: Numbers
    """Of each probe's person."""
    bins: Numbers | None
    """Of each probe, to maximise the worst."""
    max_size: int


class BestSets:
    """`rivals_of` is the one way of leaving out whose runners-up are kept too."""

    def __init__(self, problem: Problem, ways: Sequence[LeftOut], rivals_of: LeftOut) -> None:
        self._ways, self._rivals_of = list(ways), list(ways).index(rivals_of)
        self._worst, self._max_size = problem.bins is not None, problem.max_size
        bins = np.zeros_like(problem.group) if problem.bins is None else problem.bins
        self._shape = (int(problem.group.max()) + 1, int(bins.max()) + 1)
        cell, cells = problem.group * self._shape[1] + bins, self._shape[0] * self._shape[1]
        self._counter = Counter(problem.keys, problem.costs, cell, cells)
        self._seen = np.array([[g not in way for g in range(self._shape[0])] for way in ways], "f")
        self._probes = self._by_way(np.bincount(cell, minlength=cells)[:, None], slice(None))

        self._best = np.full((len(ways), problem.costs.sum() + 1), -np.inf)
        self._where = np.zeros((*self._best.shape, 2), np.intp)
        self._members: list[Callable[[int], Members]] = []
        self._rivals: list[tuple[int, NDArray[np.int32], Scores]] = []

        poses, size = len(problem.keys), min(problem.max_size, len(problem.keys))
        counted = size if poses <= EXACT_POSES else min(size, EXACT_SIZE)
        self._cheapest_uncounted = (
            np.sort(problem.costs)[: counted + 1].sum() if counted < size else np.inf
        )
        every = counted > EXACT_SIZE
        for block in self._counter.every_set() if every else self._counter.sets_up_to(counted):
            self._offer(block, slice(None))
        if counted < size:
            for way in range(len(ways)):
                self._explore(way, counted, size)

    def is_exact(self, cost: int) -> bool:
        """Whether every set of this cost was counted. The dearest is the whole grid."""
        return bool(cost < self._cheapest_uncounted or cost == self._best.shape[1] - 1)

    def costs(self, way: LeftOut, improving: bool) -> list[int]:
        """Those at which there is a set, or only those at which it beats all cheaper ones."""
        best = self._best[self._ways.index(way)]
        bar = np.maximum.accumulate([-np.inf, *best[:-1]]) if improving else -np.inf
        return [int(cost) for cost in np.flatnonzero(best > bar)]

    def best(self, way: LeftOut, cost: int, or_cheaper: bool) -> Members:
        """Of equals, the first that was counted, which avoids the poses numbered last."""
        number = self._ways.index(way)
        return self._at(
            number, int(self._best[number, : cost + 1].argmax()) if or_cheaper else cost
        )

    def rivals(self, cost: int, most: int) -> list[Members]:
        """The best sets of this cost, best first."""
        found = []
        for block, costs, scores in self._rivals:
            places = np.flatnonzero(costs == cost)
            best = places[np.argsort(-scores[places], kind="stable")[:most]]
            found += [(-scores[place], block, place) for place in best.tolist()]
        sets = (self._members[block](place) for _, block, place in sorted(found)[: 4 * most])
        return list(dict.fromkeys(sets))[:most]

    def _at(self, way: int, cost: int) -> Members:
        block, place = map(int, self._where[way, cost])
        return self._members[block](place)

    def _by_way(self, counts: NDArray[np.integer], ways: slice) -> NDArray[np.float32]:
        """[cells, sets] to [ways, bins, sets]."""
        by_group = counts.astype(np.float32, order="C").reshape(self._shape[0], -1)
        sums: NDArray[np.float32] = self._seen[ways] @ by_group
        return sums.reshape(len(sums), self._shape[1], -1)

    def _offer(self, block: Block, ways: slice) -> Scores:
        scores = worth(self._by_way(block.hits, ways), self._probes[ways], self._worst)
        scores[:, block.sizes > self._max_size] = -np.inf
        self._members.append(block.members)
        for way, own in zip(range(len(self._ways))[ways], scores, strict=True):
            best = self._best[way]
            better = np.flatnonzero(own > best[block.costs])
            np.maximum.at(best, block.costs[better], own[better])
            better = better[own[better] == best[block.costs[better]]]
            costs, first = np.unique(block.costs[better], return_index=True)
            self._where[way, costs, 0] = len(self._members) - 1
            self._where[way, costs, 1] = better[first]
            if way == self._rivals_of:
                costs = np.where(own > -np.inf, block.costs, -1).astype(np.int32)
                self._rivals.append((len(self._members) - 1, costs, own.copy()))
        return scores

    def _explore(self, way: int, counted: int, largest: int) -> None:
        """Up from the best counted set, then down from the largest that this reaches."""
        members = self._at(way, int(self._best[way].argmax()))
        while len(members) < largest:
            members = self._climbed(way, self._counter.neighbours(members, drop=False, add=True))
        while len(members) > counted + 1:
            members = self._climbed(way, self._counter.neighbours(members, drop=True, add=False))

    def _climbed(self, way: int, block: Block) -> Members:
        members: Members = ()
        height = -np.inf
        while (scores := self._offer(block, slice(way, way + 1))[0]).max() > height:
            members, height = block.members(int(scores.argmax())), scores.max()
            if len(members) == self._counter.poses:
                break
            block = self._counter.neighbours(members, drop=True, add=True)
        return members
