"""Verification accuracy on a table's pair lists, scored as InsightFace does."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from poseface.data.pair_lists import Pair
from poseface.errors import InputError
from poseface.evaluation.statistics import clopper_pearson, t_half_width


class Verification(TypedDict):
    accuracy: float
    """The mean over folds, each judged at the threshold that suits the others best."""
    low: float
    high: float
    pairs: int
    folds: int


def paired_rows(pairs: Sequence[Pair], labels: pa.Table) -> NDArray[np.intp]:
    """[pairs, 2]."""
    rows = {source: row for row, source in enumerate(labels["source"].to_pylist())}
    try:
        return np.array([(rows[pair.first], rows[pair.second]) for pair in pairs])
    except KeyError as error:
        raise InputError(f"A pair list needs {error}, which the table lacks.") from None


def verify(
    embeddings: NDArray[np.float32], pairs: Sequence[Pair], rows: NDArray[np.intp]
) -> dict[str, Verification]:
    """By protocol. A pair's score is its cosine."""
    units = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True).clip(min=1e-12)
    scores = np.vecdot(units[rows[:, 0]], units[rows[:, 1]])
    protocols, folds, _, _, same = map(np.array, zip(*pairs, strict=True))
    own = {str(name): protocols == name for name in np.unique(protocols)}
    return {name: _cross_validated(scores[at], same[at], folds[at]) for name, at in own.items()}


def best_threshold(scores: NDArray[np.floating], same: NDArray[np.bool_]) -> float:
    """The lowest that gets most pairs right, midway between two scores so that ties stay whole."""
    values, places = np.unique(scores.astype(np.float64), return_inverse=True)
    gain_by_refusing = np.bincount(places, np.where(same, -1, 1)).cumsum()
    thresholds = [-np.inf, *(values[:-1] + values[1:]) / 2, np.inf]
    return float(thresholds[np.argmax([0, *gain_by_refusing])])


def _cross_validated(
    scores: NDArray[np.floating], same: NDArray[np.bool_], folds: NDArray[np.intp]
) -> Verification:
    by_fold = []
    for fold in np.unique(folds):
        own = folds == fold
        accepted = scores[own].astype(np.float64) > best_threshold(scores[~own], same[~own])
        by_fold.append(np.mean(accepted == same[own]))
    mean, count = float(np.mean(by_fold)), len(by_fold)
    # Folds share no people, so they are the sample. They can all agree by chance, so the interval
    # is never narrower than Clopper and Pearson's for independent pairs.
    half = t_half_width(float(np.var(by_fold, ddof=1)) / count, count)
    low, high = clopper_pearson(mean, len(same))
    return Verification(
        accuracy=mean,
        low=max(min(mean - half, low), 0),
        high=min(max(mean + half, high), 1),
        pairs=len(same),
        folds=count,
    )
