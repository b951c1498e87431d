"""Which searched settings mattered."""

from collections.abc import Mapping, Sequence

import numpy as np

from posetune.study.space import Distribution
from posetune.study.trial import Trial

FEWEST_TRIALS_FOR_IMPORTANCE = 8


def importance(trials: Sequence[Trial], space: Mapping[str, Distribution]) -> dict[str, float]:
    """The share of the score's variance that each setting explains by itself, beyond chance.

    That is what the plot of the score against the setting shows, among the complete trials that
    have it. A setting that too few have is left out.
    """
    found = {}
    for key, distribution in space.items():
        own = [trial for trial in trials if trial.state == "complete" and key in trial.params]
        scores, values = np.array([t.value for t in own]), [t.params[key] for t in own]
        if len(own) < FEWEST_TRIALS_FOR_IMPORTANCE or not np.ptp(scores):
            continue
        if distribution.kind == "choice":
            basis = np.array([[value == other for other in set(values)] for value in values], float)
        else:
            basis = np.vander(np.log(values) if distribution.is_log else values, 3)
        if spare := len(own) - np.linalg.matrix_rank(basis):
            left = scores - basis @ np.linalg.lstsq(basis, scores)[0]
            found[key] = max(0.0, float(1 - left @ left / spare / scores.var(ddof=1)))
    return dict(sorted(found.items(), key=lambda each: -each[1]))
