"""Chooses a pose set on some people, so that others can judge it.

The people are dealt into groups. The best set of many is flattered by the people who chose it, so
a size is judged by choosing its set without a group and scoring it on that group, in turn.
"""

from collections.abc import Collection, Mapping
from functools import cache
from itertools import combinations
from typing import Literal

import numpy as np

from poseface.evaluation.pose_sets.candidates import Candidates
from poseface.evaluation.pose_sets.counting import Keys, Members, hits_of
from poseface.evaluation.pose_sets.gallery import Mask, Numbers, unbinned
from poseface.evaluation.pose_sets.search import BestSets, LeftOut, Problem
from poseface.evaluation.statistics import FEWEST_TEST_PEOPLE

Choices = Mapping[int, Members]
"""For some groups, a set that was chosen without them."""

GROUPS = 5
TEST = 0
NOBODY: LeftOut = frozenset()


def people_to_test(person: Numbers, marked: Collection[int] = ()) -> list[int]:
    """Those `marked`, or else a fifth. None, if that leaves too few on either side."""
    people = np.unique(person).tolist()
    for test in ([each for each in people if each in marked], people[: len(people) // GROUPS]):
        if min(len(test), len(people) - len(test)) >= FEWEST_TEST_PEOPLE:
            return test
    return []


def deal(person: Numbers, test: Collection[int]) -> Numbers:
    """Each probe's group. Any test people are group `TEST`, and the rest go round in turn."""
    is_test = np.isin(person, list(test))
    first = int(is_test.any())
    group = np.full(len(person), TEST)
    turn = np.unique(person[~is_test], return_inverse=True)[1]
    group[~is_test] = first + turn % (GROUPS - first)
    return group


class Chooser:
    """`bins` is given to maximise the worst bin. `unseen` is what the final choice leaves out."""

    def __init__(
        self,
        keys: Keys,
        candidates: Candidates,
        person: Numbers,
        group: Numbers,
        bins: Numbers | None,
        unseen: LeftOut,
    ) -> None:
        self._candidates, self._person, self._group, self._bins = candidates, person, group, bins
        self.groups = list(range(group.max() + 1))
        self.hits = cache(lambda members: hits_of(keys, members))
        # A set with the required poses is a set of free poses that each bring those along.
        along = keys[list(candidates.required)].max(0, initial=0)
        tenths = candidates.tenths[list(candidates.free)]
        costs = tenths // (np.gcd.reduce(tenths) or 1)
        self._priced = bool((costs > 1).any())
        room = candidates.max_size - len(candidates.required)
        free_keys = np.maximum(keys[list(candidates.free)], along)
        ways = [frozenset(out) for count in range(3) for out in combinations(self.groups, count)]
        self._best = BestSets(Problem(free_keys, costs, group, bins, room), ways, unseen)

    def levels(self, out: LeftOut) -> list[int]:
        """The steps of the frontier: each size, or each cost that buys something."""
        levels = self._best.costs(out, improving=self._priced)
        cheapest = self._best.costs(out, improving=False)[1:2]
        return sorted({*levels, *cheapest} - (set() if self._candidates.required else {0}))

    def is_exact(self, level: int) -> bool:
        return self._best.is_exact(level)

    def best(self, out: LeftOut, level: int) -> Members:
        members = self._best.best(out, level, or_cheaper=self._priced)
        if not (members or self._candidates.required):  # Even a set that never hits beats none.
            members = self._best.best(out, self.levels(out)[0], or_cheaper=False)
        return self._whole(members)

    def rivals(self, level: int, most: int) -> list[Members]:
        return list(map(self._whole, self._best.rivals(level, most)))

    def rows(self, groups: Collection[int]) -> Mask:
        return np.isin(self._group, list(groups))

    def in_turn(self, out: LeftOut, level: int) -> Choices:
        return {g: self.best(out | {g}, level) for g in self.groups if g not in out}

    def held_out_hits(self, choices: Choices) -> Mask:
        """Of the probes of these groups, in their order."""
        hits = np.zeros(len(self._group), bool)
        for group, members in choices.items():
            hits |= self.hits(members) & (self._group == group)
        return hits[self.rows(choices)]

    def smallest(
        self, out: LeftOut, tolerance: float, end: Literal["low", "gain"] = "low"
    ) -> int | None:
        """The lowest level whose loss against all poses has this `end` within the tolerance."""
        rows = ~self.rows(out)
        everything = self.hits(self._candidates.everything)[rows]
        for level in self.levels(out):
            hits = self.held_out_hits(self.in_turn(out, level))
            if all(
                unbinned(self._person[rows][part], 0).difference(
                    hits[part], everything[part], tolerance
                )[end]
                >= -tolerance
                for part in self._judged(hits, rows)
            ):
                return level
        return None

    def _judged(self, hits: Mask, rows: Mask) -> list[Mask]:
        """All probes, and also the worst bin if that is the objective."""
        parts = [np.ones(len(hits), bool)]
        if self._bins is not None:
            bins = self._bins[rows]
            each = [bins == number for number in np.unique(bins[bins > 0])]
            parts += sorted(each, key=lambda part: hits[part].mean())[:1]
        return parts

    def _whole(self, members: Members) -> Members:
        free = self._candidates.free
        return tuple(sorted([*self._candidates.required, *(free[n] for n in members)]))
