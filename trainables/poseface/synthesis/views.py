"""Which synthetic photos to render. Imports nothing heavy, so that planning is instant."""

from dataclasses import dataclass
from enum import IntEnum
from itertools import product
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from poseface.data.poses import BIN_DEG, FRONTAL_DEG
from poseface.settings import SEEDS, Settings

CAPTURES = ("1", "2")
_MOST_PHOTOS = 2_000_000

# The bins of |yaw|, in an order whose every prefix is spread from near-frontal to profile.
_BIN_ORDER = (2, 5, 0, 3, 1, 4)


class RenderSettings(Settings):
    """A set of synthetic people, and the photos taken of each."""

    people: int = Field(default=80, ge=1, le=100_000)
    """The number of people to render. Raising it does not change the earlier ones."""
    frontal_views: int = Field(default=4, ge=1, le=1000)
    """The number of frontal photos of each person, with an absolute yaw of up to 5°."""
    turned_views: int = Field(default=12, ge=0, le=1000)
    """The number of non-frontal photos of each person, with an absolute yaw over 5°. They are
    spread over both sides and over 15° bins up to 90°."""
    max_pitch_deg: float = Field(default=15.0, ge=0, le=45)
    """Each photo's pitch is drawn uniformly within this many degrees of level."""
    grid_deg: float = Field(default=0, ge=0, le=90)
    """If above 0, poses lie on a grid instead of being random: each capture has one photo at every
    multiple of this many degrees in yaw and pitch."""
    seed: int = Field(default=0, ge=0, lt=SEEDS)
    """The random seed of the rendered heads. A different seed gives different people."""

    @model_validator(mode="after")
    def _is_within_the_limit(self) -> Self:
        each: float = self.frontal_views + self.turned_views
        if step := self.grid_deg:
            each = len(CAPTURES) * (2 * (90 // step) + 1) * (2 * (self.max_pitch_deg // step) + 1)
        if not self.people * each <= _MOST_PHOTOS:
            raise ValueError(f"would render over the limit of {_MOST_PHOTOS:,} photos")
        return self


class Stream(IntEnum):
    """The independent sources of chance behind one person."""

    VIEWS = 0
    LOOK = 1
    CAPTURE = 2
    PHOTO = 3

    def generator(self, seed: int, person: int, number: int = 0) -> np.random.Generator:
        """The same numbers whatever else is rendered."""
        return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(person, self, number)))


@dataclass(frozen=True)
class View:
    """One photo to render."""

    person: int
    number: int
    """Counts this person's photos."""
    yaw_deg: float
    pitch_deg: float
    capture: str
    """The sitting, whose photos have similar light and background."""

    @property
    def identity(self) -> str:
        return f"head-{self.person:03d}"


def plan_views(settings: RenderSettings) -> list[View]:
    """Every photo, person by person. Off a grid, each person's frontal views come first."""
    return [view for person in range(settings.people) for view in _views_of(person, settings)]


def _views_of(person: int, settings: RenderSettings) -> list[View]:
    if step := settings.grid_deg:
        yaws, pitches = (
            [step * n for n in range(-int(end / step), int(end / step) + 1)]
            for end in (90, settings.max_pitch_deg)
        )
        grid = enumerate(product(yaws, pitches, CAPTURES))
        return [View(person, number, *shot) for number, shot in grid]
    rng = Stream.VIEWS.generator(settings.seed, person)
    shots = [
        (rng.uniform(-FRONTAL_DEG, FRONTAL_DEG), CAPTURES[index % 2])
        for index in range(settings.frontal_views)
    ]
    for index in range(settings.turned_views):
        # A bin is shot twice running, once a side and once a capture. The captures swap sides from
        # bin to bin, from lap to lap and from person to person, so neither is tied to a side.
        pair, capture = divmod(index, 2)
        lap, place = divmod(pair, len(_BIN_ORDER))
        yaw_bin = _BIN_ORDER[place]
        side = (-1) ** (capture + yaw_bin + lap + person)
        high_deg = (yaw_bin + 1) * BIN_DEG
        low_deg = max(high_deg - BIN_DEG, FRONTAL_DEG)
        shots.append((side * (high_deg - rng.uniform(0, high_deg - low_deg)), CAPTURES[capture]))
    return [
        View(person, number, yaw_deg, settings.max_pitch_deg * rng.uniform(-1, 1), capture)
        for number, (yaw_deg, capture) in enumerate(shots)
    ]
