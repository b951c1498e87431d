"""Validation scores: what a search maximises and early stopping watches."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray

from poseface.data.poses import bin_name
from poseface.evaluation.lineup import Lineup

_PANELS_OF_ONE_FOLD = 5


class Score(TypedDict):
    rank1: float
    """Averaged over yaw bins, then over folds."""
    margin: float
    """The mean cosine margin, averaged alike. It breaks ties in `rank1`."""
    rank1_by_abs_yaw: dict[str, float]
    panels: list[float]
    """`rank1` within disjoint groups of people: the folds, or fifths of a single fold."""
    sharp_rank1: NotRequired[float]
    """`rank1` with the probes as they are, where they are otherwise downsampled."""


def score(lineups: Sequence[Lineup], margins: Sequence[NDArray[np.float32]]) -> Score:
    """Scores one model a fold, from each fold's lineup and its probes' margins."""
    folds = list(zip(lineups, margins, strict=True))
    hits_by_bin = [_by_bin(margin > 0, lineup.bins) for lineup, margin in folds]
    by_yaw = defaultdict(list)
    for fold in hits_by_bin:
        for end, rank1 in fold.items():
            by_yaw[end].append(rank1)
    by_fold = [fmean(fold.values()) for fold in hits_by_bin]
    return Score(
        rank1=fmean(by_fold),
        margin=fmean(fmean(_by_bin(margin, lineup.bins).values()) for lineup, margin in folds),
        rank1_by_abs_yaw={bin_name(end): fmean(by_yaw[end]) for end in sorted(by_yaw)},
        panels=by_fold if len(folds) > 1 else _panels(*folds[0]),
    )


def has_collapsed(score: Score) -> bool:
    """Whether a model gives everyone one embedding, so that nearly every probe is a tie."""
    return abs(score["margin"]) < 1e-6 and score["rank1"] < 0.25


def objective(score: Score) -> float:
    """One number that orders scores by rank-1, and equal ones by margin (which is within ±2)."""
    return round(score["rank1"], 6) + 1e-7 * score["margin"]


def _by_bin(values: NDArray[np.bool_ | np.float32], bins: NDArray[np.int64]) -> dict[int, float]:
    counts, sums = np.bincount(bins), np.bincount(bins, values)
    return {end: float(sums[end] / counts[end]) for end in counts.nonzero()[0].tolist()}


def _panels(lineup: Lineup, margin: NDArray[np.float32]) -> list[float]:
    panel = np.unique(lineup.person[lineup.probes], return_inverse=True)[1] % _PANELS_OF_ONE_FOLD
    members = (panel == number for number in np.unique(panel))
    return [fmean(_by_bin(margin[rows] > 0, lineup.bins[rows]).values()) for rows in members]
