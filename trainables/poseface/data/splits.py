"""Splits by identity: test people, and cross-validation folds of the rest."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from poseface.errors import InputError
from poseface.settings import Settings

_LARGE_DATA_PEOPLE = 1000
_FEWEST_PEOPLE = 2
"""With one person in a gallery, every match is right."""


class SplitSettings(Settings):
    test: float = Field(0.2, gt=0, lt=1)
    """The share of people kept for the final test."""
    folds: Annotated[int, Field(ge=1)] | Literal["auto"] = "auto"
    """Cross-validation folds; 1 is a single held-out set. `auto` is 5, or 1 from 1,000 people."""
    validation: float = Field(0.2, gt=0, lt=1)
    """With one fold, the share of the remaining people that it holds out."""


@dataclass(frozen=True)
class Split:
    test: tuple[str, ...]
    development: tuple[str, ...]
    """Everyone else. Only they are ever handed to the search."""
    folds: tuple[tuple[str, ...], ...]
    """Each fold's validation people. It trains on the other development people."""


def split_people(
    people: Collection[str], scorable: Collection[str], settings: SplitSettings, seed: int
) -> Split:
    """Deal out the `scorable` people, who have both a gallery face and a probe. Others only train.

    The deal depends on the names and the seed alone, not on the order of rows.
    """
    order = sorted(scorable, key=lambda name: hashlib.sha256(f"{seed}/{name}".encode()).digest())
    cut = round(settings.test * len(order))
    test, rest = order[:cut], order[cut:]
    count = settings.folds
    if count == "auto":
        count = 1 if len(order) >= _LARGE_DATA_PEOPLE else 5
    smallest = len(rest) // count if count > 1 else round(settings.validation * len(rest))
    if min(len(test), smallest, len(rest) - smallest) < _FEWEST_PEOPLE:
        raise InputError(
            f"Too few identities for split.folds={count} and split.test={settings.test}. "
            f"{len(order)} people have both a frontal and a non-frontal face, which gives "
            f"{len(test)} to test, {smallest} to validate a fold and {len(rest) - smallest} to "
            f"train it; each needs at least {_FEWEST_PEOPLE}."
        )
    folds = [rest[i::count] for i in range(count)] if count > 1 else [rest[:smallest]]
    return Split(
        test=tuple(sorted(test)),
        development=tuple(sorted(set(people) - set(test))),
        folds=tuple(tuple(sorted(fold)) for fold in folds),
    )
