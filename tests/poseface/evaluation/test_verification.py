import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from poseface.data.pair_lists import Pair
from poseface.evaluation.verification import best_threshold, verify


@given(st.lists(st.tuples(st.integers(-3, 3), st.booleans()), min_size=1))
def test_the_threshold_gets_as_many_right_as_any_even_with_ties(pairs):
    scores, same = map(np.array, zip(*pairs, strict=True))

    def right(threshold):
        return sum((score > threshold) == truth for score, truth in pairs)

    assert right(best_threshold(scores, same)) == max(map(right, range(-4, 4)))


def test_each_fold_is_judged_at_the_threshold_of_the_others():
    # The first fold's scores are all higher, so no one threshold suits both.
    cosines = [0.9, 0.8, 0.7, 0.6, 0.4, 0.3, 0.2, 0.1]
    embeddings = np.array([(3, 0), *((c, np.sqrt(1 - c * c)) for c in cosines)])
    pairs = [Pair("FP", n // 4, "", "", n % 4 < 2) for n in range(8)]
    rows = np.array([(0, n + 1) for n in range(8)])
    assert verify(embeddings, pairs, rows)["FP"]["accuracy"] == 0.5

    found = verify(embeddings, pairs, rows[[0, 2, 4, 6, 1, 3, 5, 7]])["FP"]
    assert (found["accuracy"], found["high"], found["pairs"]) == (1, 1, 8)
    assert found["low"] == pytest.approx(0.025 ** (1 / 8))
