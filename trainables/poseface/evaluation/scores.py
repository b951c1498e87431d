"""Validation scores: what a search maximises and early stopping watches."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NotRequired, TypedDict

from poseface.data.poses import bin_name
from poseface.evaluation.lineup import RANK1, Lineup
from poseface.evaluation.matching import Embeddings
from poseface.evaluation.objectives import Matched, by_bin

_PANELS_OF_ONE_FOLD = 5


class Score(TypedDict):
    rank1: float
    """Averaged over yaw bins, then over folds."""
    margin: float
    """The mean cosine margin, averaged alike. It breaks ties."""
    rank1_by_abs_yaw: dict[str, float]
    objective: NotRequired[float]
    """What the search maximises, averaged over folds, unless that is `rank1`."""
    panels: list[float]
    """The objective within disjoint groups of people: the folds, or fifths of a single fold."""
    sharp_rank1: NotRequired[float]
    """`rank1` with the probes as they are, where they are otherwise downsampled."""


def score(
    lineups: Sequence[Lineup], embeddings: Iterable[Embeddings], objective: str = RANK1
) -> Score:
    """Scores one model a fold, from each fold's lineup and its faces' embeddings."""
    folds = list(map(Matched.of, embeddings, lineups))
    by_yaw = defaultdict(list)
    for fold in folds:
        for end, rank1 in by_bin(fold.margins > 0, fold.lineup.bins).items():
            by_yaw[end].append(rank1)
    values = [fold.measure(objective) for fold in folds]
    found = Score(
        rank1=fmean(fold.measure(RANK1) for fold in folds),
        margin=fmean(fmean(by_bin(fold.margins, fold.lineup.bins).values()) for fold in folds),
        rank1_by_abs_yaw={bin_name(end): fmean(by_yaw[end]) for end in sorted(by_yaw)},
        panels=values,
    )
    if len(folds) == 1:
        found["panels"] = [own.measure(objective) for own in folds[0].panels(_PANELS_OF_ONE_FOLD)]
    if objective != RANK1:
        found["objective"] = fmean(values)
    return found


def has_collapsed(score: Score) -> bool:
    """Whether a model gives everyone one embedding, so that nearly every probe is a tie."""
    return abs(score["margin"]) < 1e-6 and score["rank1"] < 0.25


def value_of(score: Score) -> float:
    """Of the search's objective."""
    return score.get("objective", score["rank1"])


def objective(score: Score) -> float:
    """One number that orders scores by value, and equal ones by margin (which is within ±2)."""
    return round(value_of(score), 6) + 1e-7 * score["margin"]
