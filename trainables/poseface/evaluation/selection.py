"""What the best of many candidates is really worth."""

import numpy as np
from numpy.typing import ArrayLike


def held_out_score(choose_by: ArrayLike, score_by: ArrayLike) -> float:
    """For each panel of people, choose a candidate on the other panels and score it on this one.

    Both arguments are [candidates, panels]; the result is the mean over panels. The best mean of
    many is optimistic, because luck on the very people that it reports helped to choose it.
    Candidates that tie share the choice.
    """
    scores = np.asarray(choose_by, np.float64)
    elsewhere = scores.sum(axis=1, keepdims=True) - scores
    chosen = np.isclose(elsewhere, elsewhere.max(axis=0), rtol=0, atol=1e-9)
    return float(np.asarray(score_by, np.float64).mean(axis=0, where=chosen).mean())
