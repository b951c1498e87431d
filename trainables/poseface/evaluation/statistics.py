"""95% intervals over identities, for rank-1 averaged over yaw bins.

One person's probes succeed or fail together, so the people are the sample, not the probes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, ndtri, stdtrit

from poseface.data.poses import bin_name

FEWEST_TEST_PEOPLE = 10
"""Below this, posetune recommends nothing."""
_TAIL = 0.025
_IMAGINED_PEOPLE = 0.1

Hits = NDArray[np.bool_] | NDArray[np.float64]
"""For each probe, a hit or a miss, or its share of hits over several draws."""
Verdict = Literal["better", "worse", "equivalent", "inconclusive"]


class Accuracy(TypedDict):
    rank1: float
    low: float
    high: float
    probes: int
    gallery_people: int


class Accuracies(TypedDict):
    mean: Accuracy
    """Over the yaw bins, each counting alike."""
    by_abs_yaw: dict[str, Accuracy]


class Difference(TypedDict):
    gain: float
    low: float
    high: float
    verdict: Verdict


@dataclass(frozen=True)
class Probes:
    """The person and yaw bin of each probe. The methods take one hit or miss for each."""

    person: NDArray[Any]
    bins: NDArray[np.int64]
    gallery_people: int

    @property
    def distractors(self) -> int:
        """The people in the gallery who have no probe."""
        return self.gallery_people - len(np.unique(self.person))

    def by_bin(self) -> Iterator[tuple[str, NDArray[np.bool_], "Probes"]]:
        """Each yaw bin's name, which probes are in it, and those probes."""
        for end in np.unique(self.bins):
            rows = self.bins == end
            yield (
                bin_name(end),
                rows,
                Probes(self.person[rows], self.bins[rows], self.gallery_people),
            )

    def accuracies(self, hits: Hits) -> Accuracies:
        by_yaw = {end: within.accuracy(hits[rows]) for end, rows, within in self.by_bin()}
        return Accuracies(mean=self.accuracy(hits), by_abs_yaw=by_yaw)

    def accuracy(self, hits: Hits) -> Accuracy:
        mean, variance, people = self.estimate(hits)
        low, high = korn_graubard(mean, variance, people, len(hits))
        return Accuracy(
            rank1=mean, low=low, high=high, probes=len(hits), gallery_people=self.gallery_people
        )

    def difference(self, hits: Hits, baseline: Hits, margin: float) -> Difference:
        """A paired t interval. `equivalent` means that it lies within ±`margin`."""
        gain, variance, people = self.estimate(hits.astype(float) - baseline)
        half = t_half_width(variance + imagined_disagreement(len(hits)), people)
        low, high = max(gain - half, -1.0), min(gain + half, 1.0)
        return Difference(gain=gain, low=low, high=high, verdict=verdict(low, high, margin))

    def estimate(self, values: NDArray[Any]) -> tuple[float, float, int]:
        """The mean of the bins' means, its cluster-robust variance, and the number of people."""
        person, in_bin, counts = self._groups
        means = np.bincount(in_bin, values) / counts
        influence = (values - means[in_bin]) / (counts[in_bin] * len(counts))
        by_person = np.bincount(person, influence)
        people = len(by_person)
        return (
            float(means.mean()),
            float(by_person @ by_person * people / max(people - 1, 1)),
            people,
        )

    @cached_property
    def _groups(self) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.intp]]:
        """Each probe's person and bin, numbered from 0, and each bin's size."""
        _, in_bin, counts = np.unique(self.bins, return_inverse=True, return_counts=True)
        return np.unique(self.person, return_inverse=True)[1], in_bin, counts


def korn_graubard(mean: float, variance: float, people: int, probes: int) -> tuple[float, float]:
    """Clopper and Pearson's interval, at the effective sample size that this variance gives."""
    if people < 2:
        return 0.0, 1.0
    # A few misses cannot show how much they cluster. So the size is judged as if part of a
    # person had missed every probe, and part of another none. At 100%, it is the people.
    padded = (mean * people + _IMAGINED_PEOPLE) / (people + 2 * _IMAGINED_PEOPLE)
    variance += _IMAGINED_PEOPLE * (mean**2 + (1 - mean) ** 2) / people**2
    size = min(probes, padded * (1 - padded) / variance)
    size *= (ndtri(_TAIL) / stdtrit(people - 1, _TAIL)) ** 2
    return clopper_pearson(mean, size)


def imagined_disagreement(probes: int) -> float:
    """The variance that one more disagreement each way would add, after Agresti and Min.

    Two models that agree on a few probes are not thereby known to be the same.
    """
    return 2 / probes**2


def clopper_pearson(share: float, size: float) -> tuple[float, float]:
    """The exact interval of a share of this many independent tries."""
    right, wrong = share * size, (1 - share) * size
    low = float(betaincinv(right, wrong + 1, _TAIL)) if right else 0.0
    high = float(betaincinv(right + 1, wrong, 1 - _TAIL)) if wrong else 1.0
    return low, high


def t_half_width(variance: float, count: int, comparisons: int = 1) -> float:
    """Of a mean with this variance, estimated from this many people, folds or seeds.

    The intervals of that many `comparisons` hold together, by Bonferroni's inequality.
    """
    return float(stdtrit(count - 1, 1 - _TAIL / comparisons) * np.sqrt(variance))


def verdict(low: float, high: float, margin: float) -> Verdict:
    if low > 0:
        return "better"
    if high < 0:
        return "worse"
    return "equivalent" if -margin < low and high < margin else "inconclusive"


def jackknife_difference(
    folds: Sequence[tuple[Sequence[float], Sequence[float]]], probes: int, margin: float
) -> Difference:
    """Of any figure, for two models, averaged over folds of different people.

    Each side of a fold is the figure, and then the figure without each group of people in turn.
    """
    gains = [np.subtract(own, baseline) for own, baseline in folds]
    variance = sum(each[1:].var() * (len(each) - 2) for each in gains) / len(gains) ** 2
    groups = sum(len(each) - 2 for each in gains) + 1
    gain = float(np.mean([each[0] for each in gains]))
    half = t_half_width(variance + imagined_disagreement(probes), groups)
    low, high = gain - half, gain + half
    return Difference(gain=gain, low=low, high=high, verdict=verdict(low, high, margin))
