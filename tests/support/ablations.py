"""Simulated ablations. Run as a script, it prints the error rates that docs/method.md gives."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, ndtri

from poseface.evaluation.seed_statistics import accuracies_over_seeds, compare
from poseface.evaluation.statistics import Probes

PERSON_BY_SEED = 0.3
_QUANTILES = ndtri((np.arange(2000) + 0.5) / 2000)


class Case(NamedTuple):
    """Effects are normal on the log-odds of a hit, and people differ with a deviation of 1."""

    probes_each: int
    accuracy: float
    person_by_variant: float


CASES = [
    Case(8, 0.5, 0.5),
    Case(40, 0.5, 0.2),
    Case(20, 0.8, 0),
    Case(20, 0.8, 0.7),
    Case(8, 0.95, 0.2),
    Case(40, 0.95, 0.5),
]


def probes(people, each=8):
    bins = np.tile(np.resize([45, 90], each), people)
    return Probes(np.repeat(np.arange(people), each), bins, people)


def ablations(runs, people, case, seed_by_variant, gains=(0,), seeds=3):
    """Each run's probes, and the [seeds, probes] hits of a baseline and of a variant a gain."""
    random = np.random.default_rng([people, CASES.index(case), round(100 * seed_by_variant)])
    spread = np.linalg.norm([1, case.person_by_variant, seed_by_variant, PERSON_BY_SEED])

    def log_odds(accuracy):
        return brentq(lambda centre: expit(centre + spread * _QUANTILES).mean() - accuracy, -20, 20)

    centres = np.array([log_odds(case.accuracy + gain) for gain in (0, *gains)])
    sample, models = probes(people, case.probes_each), len(centres)
    for _ in range(runs):
        ease = centres[:, None, None] + random.normal(size=people)
        ease = ease + random.normal(0, case.person_by_variant, (models, 1, people))
        ease = ease + random.normal(0, seed_by_variant, (models, seeds, 1))
        ease = ease + random.normal(0, PERSON_BY_SEED, ease.shape)
        chance = expit(ease)[..., sample.person]
        yield sample, random.random(chance.shape) < chance


def excludes(interval, truth):
    return not interval["low"] <= truth <= interval["high"]


def false_alarms(*design):
    """The share of 95% intervals that exclude zero, with no true effect."""
    return np.mean([excludes(compare(p, *hits, 0.02), 0) for p, hits in ablations(*design)])


def false_alarms_by_people_alone(*design):
    found = (p.difference(*hits.mean(axis=1), 0.02) for p, hits in ablations(*design))
    return np.mean([excludes(each, 0) for each in found])


def false_families(*design, variants=6):
    """The share of ablations in which any of several equal variants is called better or worse."""
    found = (
        {compare(p, hits, baseline, 0.02, variants)["verdict"] for hits in others}
        for p, (baseline, *others) in ablations(*design, gains=[0] * variants)
    )
    return np.mean([bool(verdicts & {"better", "worse"}) for verdicts in found])


def missed_accuracies(runs, people, case, seed_by_variant):
    runs = ablations(runs, people, case, seed_by_variant, gains=())
    found = (accuracies_over_seeds(p, hits)["mean"] for p, (hits,) in runs)
    return np.mean([excludes(each, case.accuracy) for each in found])


def losses_found(*design, loss=0.15):
    runs = ablations(*design, gains=[-loss])
    return np.mean([compare(p, *hits[::-1], 0.02)["verdict"] == "worse" for p, hits in runs])


if __name__ == "__main__":
    RUNS = {
        false_alarms: 2000,
        false_alarms_by_people_alone: 300,
        false_families: 300,
        missed_accuracies: 300,
        losses_found: 300,
    }
    print("people", "seed effect", *(rate.__name__ for rate in RUNS), sep=" | ")
    for people in (12, 16, 100):
        for effect in (0, 0.1, 0.25, 0.6):
            rates = [[100 * f(n, people, case, effect) for case in CASES] for f, n in RUNS.items()]
            cells = [f"{np.mean(each):.1f}" for each in rates]
            cells[0] += f" ({min(rates[0]):.1f} to {max(rates[0]):.1f})"
            print(people, effect, *cells, sep=" | ", flush=True)
