import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.optimize import brentq
from sklearn.metrics import roc_auc_score, roc_curve

from poseface.evaluation.roc import auc_and_eer, best_threshold, threshold_at

TIED_PAIRS = st.lists(st.tuples(st.integers(-3, 3), st.booleans()), min_size=1)


@given(TIED_PAIRS)
def test_the_threshold_gets_as_many_right_as_any_even_with_ties(pairs):
    scores, same = map(np.array, zip(*pairs, strict=True))

    def right(threshold):
        return sum((score > threshold) == truth for score, truth in pairs)

    assert right(best_threshold(scores, same)) == max(map(right, range(-4, 4)))


@given(TIED_PAIRS)
def test_auc_and_eer_are_scikit_learns(pairs):
    scores, same = map(np.array, zip(*pairs, strict=True))
    assume(0 < same.mean() < 1)
    false, true, _ = roc_curve(same, scores)
    eer = brentq(lambda rate: 1 - rate - np.interp(rate, false, true), -1, 2)
    assert auc_and_eer(scores, same) == pytest.approx((roc_auc_score(same, scores), eer), abs=1e-9)


@given(st.lists(st.integers(-3, 3)), st.integers(1, 99))
def test_a_threshold_is_the_lowest_within_its_false_accept_rate(impostors, percent):
    allowed = percent * len(impostors) // 100
    lowest = min(t for t in range(-4, 4) if sum(score > t for score in impostors) <= allowed)
    assert threshold_at(np.array(impostors), percent / 100) == (lowest if allowed else None)
