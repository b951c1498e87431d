"""Whether the best of many candidates really beats the model that they started from."""

import numpy as np
from numpy.typing import ArrayLike


def held_out_scores(candidates: ArrayLike) -> list[float]:
    """On each panel of people, the score of the candidate that the other panels would choose.

    `candidates` is [candidates, panels]. The best mean of many is optimistic; this is not, because
    no panel scores a choice that it helped to make. Candidates that tie share the choice.
    """
    scores = np.asarray(candidates, np.float64)
    elsewhere = scores.sum(axis=1, keepdims=True) - scores
    chosen = np.isclose(elsewhere, elsewhere.max(axis=0), rtol=0, atol=1e-9)
    return [float(value) for value in scores.mean(axis=0, where=chosen)]
