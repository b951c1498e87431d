"""Intervals over people and seeds, for variants that were each trained several times.

Every seed's model is tested on the same people, so the two are crossed random effects. A mean's
variance is the two-way cluster one: by people, plus by seeds, less what both of those count.

Satterthwaite's degrees of freedom are too noisy with three seeds. So an interval is the wider of
two t intervals: that variance at the people's degrees of freedom, and the seeds' own at theirs.
"""

from dataclasses import dataclass
from typing import Literal, TypedDict

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

from poseface.evaluation.statistics import (
    Accuracy,
    Difference,
    Hits,
    Probes,
    imagined_disagreement,
    korn_graubard,
    t_half_width,
    verdict,
)

Over = Literal["people and seeds", "people"]
"""What an interval allows for. One seed cannot show the luck of training."""


class SeededAccuracy(Accuracy):
    by_seed: list[float]
    over: Over


class SeededAccuracies(TypedDict):
    mean: SeededAccuracy
    by_abs_yaw: dict[str, SeededAccuracy]


class Comparison(Difference):
    """`low`, `high` and `p` are of this comparison alone. `verdict` holds for the whole family."""

    p: float
    family_low: float
    family_high: float
    family_p: float
    comparisons: int
    by_seed: list[float]
    over: Over


def accuracies_over_seeds(probes: Probes, hits: Hits) -> SeededAccuracies:
    """`hits` is [seeds, probes]."""
    _require_seeds_by_probes(probes, hits)
    by_yaw = {end: _accuracy(within, hits[:, rows]) for end, rows, within in probes.by_bin()}
    return SeededAccuracies(mean=_accuracy(probes, hits), by_abs_yaw=by_yaw)


def compare(
    probes: Probes, hits: Hits, baseline: Hits, margin: float, comparisons: int = 1
) -> Comparison:
    """A variant less its baseline, as one of a family of `comparisons`.

    Both are [seeds, probes], with the same seeds in the same order. `equivalent` means that the
    family's interval lies within ±`margin`.
    """
    _require_seeds_by_probes(probes, hits)
    if hits.shape != baseline.shape:
        raise ValueError(f"hits of shape {hits.shape} do not pair with {baseline.shape}")
    if comparisons < 1:
        raise ValueError(f"comparisons must be 1 or more, not {comparisons}")
    gains = hits.astype(np.float64) - baseline
    found = _Crossed.of(probes, gains)
    # The imagined disagreements recur in as many of the seeds as the real ones do.
    sizes = np.abs(gains.mean(axis=0))
    recurrence = float((sizes @ sizes + 1) / (sizes.sum() + 1))
    variance = found.variance + recurrence**2 * imagined_disagreement(len(sizes))
    samples = [(variance, found.people), *found.seeds_alone]

    def interval(among: int) -> tuple[float, float]:
        if found.people < 2:
            return -1.0, 1.0
        half = max(t_half_width(*sample, among) for sample in samples)
        return max(found.mean - half, -1.0), min(found.mean + half, 1.0)

    p = max(_p_value(found.mean, *sample) for sample in samples)
    (low, high), family = interval(1), interval(comparisons)
    return Comparison(
        gain=found.mean,
        low=low,
        high=high,
        p=p,
        family_low=family[0],
        family_high=family[1],
        family_p=min(p * comparisons, 1.0),
        comparisons=comparisons,
        verdict=verdict(*family, margin),
        by_seed=found.by_seed,
        over=found.over,
    )


@dataclass(frozen=True)
class _Crossed:
    mean: float
    variance: float
    people: int
    by_seed: list[float]
    seeds_alone: list[tuple[float, int]]
    """The mean's variance by seeds and their number, if they differ at all."""

    @classmethod
    def of(cls, probes: Probes, values: NDArray[np.float64]) -> "_Crossed":
        seeds, averaged = len(values), values.mean(axis=0)
        mean, by_people, people = probes.estimate(averaged)
        by_seed = [probes.estimate(each)[0] for each in values]
        if seeds == 1:
            return cls(mean, by_people, people, by_seed, [])
        by_seeds = float(np.var(by_seed, ddof=1)) / seeds
        by_both = sum(probes.estimate(each - averaged)[1] for each in values) / (seeds**2 - seeds)
        variance = max(by_people - by_both, 0) + by_seeds
        return cls(mean, variance, people, by_seed, [(by_seeds, seeds)] if by_seeds else [])

    @property
    def over(self) -> Over:
        return "people and seeds" if len(self.by_seed) > 1 else "people"


def _accuracy(probes: Probes, hits: Hits) -> SeededAccuracy:
    found, count = _Crossed.of(probes, hits.astype(np.float64)), hits.shape[1]
    low, high = korn_graubard(found.mean, found.variance, found.people, count)
    half = max((t_half_width(*sample) for sample in found.seeds_alone), default=0)
    return SeededAccuracy(
        rank1=found.mean,
        low=max(min(found.mean - half, low), 0.0),
        high=min(max(found.mean + half, high), 1.0),
        probes=count,
        gallery_people=probes.gallery_people,
        by_seed=found.by_seed,
        over=found.over,
    )


def _p_value(mean: float, variance: float, count: int) -> float:
    return float(2 * stdtr(count - 1, -abs(mean) / np.sqrt(variance))) if count > 1 else 1.0


def _require_seeds_by_probes(probes: Probes, hits: Hits) -> None:
    if not hits.size or hits.shape[1:] != probes.person.shape:
        raise ValueError(f"hits must be [seeds, {len(probes.person)}], not {hits.shape}")
