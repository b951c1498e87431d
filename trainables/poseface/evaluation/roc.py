"""Thresholds and ROC curves. A pair is accepted if its score is above the threshold."""

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float64]


def best_threshold(scores: Scores, same: NDArray[np.bool_]) -> float:
    """The lowest that gets most pairs right, midway between two scores so that ties stay whole."""
    values, places = np.unique(scores, return_inverse=True)
    gain_by_refusing = np.bincount(places, np.where(same, -1, 1)).cumsum()
    thresholds = [-np.inf, *(values[:-1] + values[1:]) / 2, np.inf]
    return float(thresholds[np.argmax([0, *gain_by_refusing])])


def threshold_at(impostors: Scores, false_accept_rate: float) -> float | None:
    """The lowest that accepts no more than this share of them. None if that is under one pair."""
    # Rounded, since 0.29 * 100 falls just short of 29.
    allowed = int(round(false_accept_rate * len(impostors), 9))
    return float(np.sort(impostors)[max(len(impostors) - 1 - allowed, 0)]) if allowed else None


def auc_and_eer(scores: Scores, same: NDArray[np.bool_]) -> tuple[float, float]:
    """The area under the ROC curve, and its equal error rate. Tied scores make a straight piece."""
    places = np.unique(-scores, return_inverse=True)[1]
    true, false = (np.r_[0, np.bincount(places, own).cumsum()] / own.sum() for own in (same, ~same))
    return float(np.trapezoid(true, false)), float(np.interp(1, true + false, false))
