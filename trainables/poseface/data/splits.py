"""Splits by identity: test people, and cross-validation folds of the rest."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import Field

from poseface.data.face import SplitName
from poseface.data.selection import is_among
from poseface.errors import InputError
from poseface.settings import Settings

_LARGE_DATA_PEOPLE = 1000
_LARGE_DATA_FACES = 100_000
_FEWEST_PEOPLE = 2
"""With one person in a gallery, every match is right."""


class SplitSettings(Settings):
    test: float = Field(0.2, gt=0, lt=1)
    """The fraction of people who are held out for the final test, if no official split applies."""
    max_development: Annotated[int, Field(ge=4, le=10**9)] | Literal["all"] = "all"
    """The largest number of people to use for training and validation. Everyone else joins the test
    set."""
    official: bool = True
    """Whether to use a table's official test and validation people, if it marks any."""
    folds: Annotated[int, Field(ge=1, le=100)] | Literal["auto"] = "auto"
    """The number of cross-validation folds. With 1, there is a single validation set. `auto` is 5,
    or 1 if the data has an official validation set, or at least 1,000 people or 100,000 faces."""
    validation: float = Field(0.2, gt=0, lt=1)
    """With one fold, the fraction of the non-test people who are held out for validation."""
    outer: bool | Literal["auto"] = "auto"
    """Whether to run nested cross-validation, which repeats the whole search with different test
    people until everyone has been tested once. `auto` does so only for a small search on a frozen
    backbone: at most 200 people, 10,000 faces and 64 trials, with no synthesis, time limit,
    `search.start_from` or official test set. You may change it between runs."""

    def test_share(self, people: int) -> float:
        most = people if self.max_development == "all" else self.max_development
        return max(self.test, 1 - most / max(people, 1))


@dataclass(frozen=True)
class Split:
    test: tuple[str, ...]
    development: tuple[str, ...]
    """Everyone else. Only they are ever handed to the search."""
    folds: tuple[tuple[str, ...], ...]
    """Each fold's validation people. It trains on the other development people."""

    def without(self, people: Collection[str]) -> "Split":
        """With these development people gone."""
        gone = set(people)
        development, *folds = (
            tuple(name for name in part if name not in gone)
            for part in (self.development, *self.folds)
        )
        if min(*map(len, folds), len(development) - max(map(len, folds))) < _FEWEST_PEOPLE:
            raise InputError(
                f"Too few identities are left for the folds once {len(gone)} are dropped."
            )
        return Split(self.test, development, tuple(folds))


@dataclass(frozen=True)
class Marks:
    """The people whom a table's `split` column holds out."""

    test: frozenset[str]
    validation: frozenset[str]

    def astray(self, labels: pa.Table) -> NDArray[np.bool_]:
        """Which rows show a test person, but are marked for training or validation."""
        return is_among(labels, self.test) & _is_marked(labels, "train", "validation")


def _is_marked(labels: pa.Table, *splits: SplitName) -> NDArray[np.bool_]:
    return np.asarray(pc.is_in(labels["split"], pa.array(splits)), bool)


def read_marks(labels: pa.Table) -> Marks | None:
    """`None` unless some people are marked as test."""

    def marked(split: SplitName) -> frozenset[str]:
        return frozenset(labels["identity"].filter(_is_marked(labels, split)).unique().to_pylist())

    if not (test := marked("test")):
        return None
    # A validation split of photos, not of people, cannot validate on strangers.
    validation = marked("validation") - test
    return Marks(test, frozenset() if validation & marked("train") else validation)


def in_seeded_order(people: Collection[str], seed: int) -> list[str]:
    return sorted(people, key=lambda name: hashlib.sha256(f"{seed}/{name}".encode()).digest())


def outer_folds(people: int, settings: SplitSettings) -> int:
    """How many tests of about the same size it takes to test everyone once."""
    tested = max(round(settings.test_share(people) * people), 1)
    return 1 + max(1, round((people - tested) / tested))


def _tested(order: list[str], share: float, fold: int, folds: int) -> list[str]:
    first = round(share * len(order))
    return order[first:][fold - 1 :: folds - 1] if fold else order[:first]


def split_people(
    people: Collection[str],
    scorable: Collection[str],
    settings: SplitSettings,
    seed: int,
    marks: Marks | None = None,
    faces: int = 0,
    distractors: Collection[str] = (),
    outer_fold: int = 0,
) -> Split:
    """Deal out the `scorable` people, who have both a gallery face and a probe. Others only train.

    The deal depends on the names and the seed alone, not on the order of rows. `faces` counts all
    of a study's tables, since every fold trains a trunk on them. The `distractors`, who have only
    gallery faces, are dealt out in the same shares, so that no model meets one that it trained on.
    """
    order, extras = in_seeded_order(scorable, seed), in_seeded_order(distractors, seed)
    outer = outer_folds(len(order), settings)
    share = settings.test_share(len(order))
    drawn = (name for own in (order, extras) for name in _tested(own, share, outer_fold, outer))
    testing = marks.test if marks else set(drawn)
    rest, spare = ([name for name in own if name not in testing] for own in (order, extras))
    marked = [name for name in rest if marks and name in marks.validation]
    count = settings.folds
    if count == "auto":
        large = len(order) >= _LARGE_DATA_PEOPLE or faces >= _LARGE_DATA_FACES
        count = 1 if marked or large else 5

    def dealt(names: list[str], among: int) -> list[list[str]]:
        if among > 1:
            return [names[i::among] for i in range(min(among, len(rest) + 1))]
        if marks and marked:
            return [[name for name in names if name in marks.validation]]
        return [names[: round(settings.validation * len(names))]]

    folds = dealt(rest, count)
    tested, smallest = len(order) - len(rest), min(map(len, folds))
    if min(tested, smallest, len(rest) - smallest) < _FEWEST_PEOPLE:
        test = "the table's own split" if marks else f"split.test={settings.test}"
        raise InputError(
            f"Too few identities for split.folds={count} and {test}. "
            f"{len(order)} people have both a gallery face and a probe, which gives "
            f"{tested} to test, {smallest} to validate a fold and {len(rest) - smallest} to "
            f"train it; each needs at least {_FEWEST_PEOPLE}."
        )
    return Split(
        test=tuple(sorted(testing.intersection(order + extras))),
        development=tuple(sorted(set(people) - testing)),
        folds=tuple(tuple(sorted(a + b)) for a, b in zip(folds, dealt(spare, count), strict=True)),
    )
