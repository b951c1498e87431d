"""Outer cross-validation: the splits with which a study tests everyone once."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from poseface.errors import InputError
from poseface.evaluation.statistics import FEWEST_TEST_PEOPLE
from posetune.study.arm import Arm
from posetune.study.data import Data
from posetune.study.division import Division, divide
from posetune.study.frontal.arm import FrontalArm
from posetune.study.frontal.checks import barred_rows
from posetune.study.graph import Graph
from posetune.study.search.settings import NONE

_FEW_PEOPLE = 200
_CHEAP_FACES = 10_000
_CHEAP_TRIALS = 64


def outer_graphs(arms: Sequence[Arm[Any]], data: Data, division: Division) -> tuple[Graph, ...]:
    """All but the study's own, which is the first fold."""
    wanted, obstacle = arms[0].study.settings.split.outer, why_not_outer(arms[0], division.official)
    if wanted is True:
        if obstacle:
            raise InputError(f"split.outer cannot be true, because {obstacle}.")
        return _graphs(arms[0], data, division)
    if wanted and not obstacle and _is_cheap(arms, data, division):
        with suppress(InputError):  # Another split may leave too few people, or cross a leak.
            return _graphs(arms[0], data, division)
    return ()


def why_not_outer(arm: Arm[Any], official: bool) -> str | None:
    if not isinstance(arm, FrontalArm):
        return "a pose study holds people out in its own way"
    if official:
        return "the table marks its own test people, and split.official is true"
    if arm.study.settings.search.start_from != NONE:
        return "the study of search.start_from chose its trials on those people"
    return None


def _is_cheap(arms: Sequence[Arm[Any]], data: Data, division: Division) -> bool:
    people = len(division.split.test) + len(division.split.development)
    return (
        not arms[0].variant
        and FEWEST_TEST_PEOPLE <= people <= _FEW_PEOPLE
        and sum(source.faces for source in data.sources) <= _CHEAP_FACES
        and arms[0].trials <= _CHEAP_TRIALS
        and arms[0].study.settings.search.minutes == NONE
        and all(own.is_cached and not own.synthesis.share for own in arms[0].pipelines())
    )


def _graphs(arm: Arm[Any], data: Data, division: Division) -> tuple[Graph, ...]:
    settings, views = arm.study.settings, division.captures == "views"
    folds = range(1, division.outer_folds)
    others = (divide(data.stored, data.labels, settings, views, fold) for fold in folds)
    return tuple(
        replace(arm.graph, split=own.split, barred=barred_rows(own, data, settings), test_tables=())
        for own in others
    )
