"""95% intervals over identities, for rank-1 averaged over yaw bins.

One person's probes succeed or fail together, so the people are the sample, not the probes.
"""

from dataclasses import dataclass
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, ndtri, stdtrit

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

    def accuracies(self, hits: NDArray[np.bool_]) -> Accuracies:
        by_yaw = {}
        for end in np.unique(self.bins):
            rows = self.bins == end
            within = Probes(self.person[rows], self.bins[rows], self.gallery_people)
            by_yaw[str(end)] = within.accuracy(hits[rows])
        return Accuracies(mean=self.accuracy(hits), by_abs_yaw=by_yaw)

    def accuracy(self, hits: Hits) -> Accuracy:
        """Korn and Graubard's interval: Clopper and Pearson's, at the effective sample size."""
        mean, variance, people = self._estimate(hits)
        low, high = 0.0, 1.0
        if people > 1:
            # A few misses cannot show how much they cluster. So the size is judged as if part of a
            # person had missed every probe, and part of another none. At 100%, it is the people.
            padded = (mean * people + _IMAGINED_PEOPLE) / (people + 2 * _IMAGINED_PEOPLE)
            variance += _IMAGINED_PEOPLE * (mean**2 + (1 - mean) ** 2) / people**2
            size = min(len(hits), padded * (1 - padded) / variance)
            size *= (ndtri(_TAIL) / stdtrit(people - 1, _TAIL)) ** 2
            low, high = clopper_pearson(mean, size)
        return Accuracy(
            rank1=mean, low=low, high=high, probes=len(hits), gallery_people=self.gallery_people
        )

    def difference(self, hits: Hits, baseline: Hits, margin: float) -> Difference:
        """A paired t interval. `equivalent` means that it lies within ±`margin`."""
        gain, variance, people = self._estimate(hits.astype(float) - baseline)
        # One imagined disagreement each way (after Agresti and Min): two models that agree on a
        # few probes are not thereby known to be the same.
        variance += 2 / len(hits) ** 2
        half = t_half_width(variance, people)
        low, high = max(gain - half, -1.0), min(gain + half, 1.0)
        return Difference(gain=gain, low=low, high=high, verdict=_verdict(low, high, margin))

    def _estimate(self, values: NDArray[Any]) -> tuple[float, float, int]:
        """The mean of the bins' means, its cluster-robust variance, and the number of people."""
        _, in_bin, counts = np.unique(self.bins, return_inverse=True, return_counts=True)
        means = np.bincount(in_bin, values) / counts
        influence = (values - means[in_bin]) / (counts[in_bin] * len(counts))
        by_person = np.bincount(np.unique(self.person, return_inverse=True)[1], influence)
        people = len(by_person)
        return (
            float(means.mean()),
            float(by_person @ by_person * people / max(people - 1, 1)),
            people,
        )


def clopper_pearson(share: float, size: float) -> tuple[float, float]:
    """The exact interval of a share of this many independent tries."""
    right, wrong = share * size, (1 - share) * size
    low = float(betaincinv(right, wrong + 1, _TAIL)) if right else 0.0
    high = float(betaincinv(right + 1, wrong, 1 - _TAIL)) if wrong else 1.0
    return low, high


def t_half_width(variance: float, count: int) -> float:
    """Of a mean with this variance, estimated from this many people or folds."""
    return float(stdtrit(count - 1, 1 - _TAIL) * np.sqrt(variance))


def _verdict(low: float, high: float, margin: float) -> Verdict:
    if low > 0:
        return "better"
    if high < 0:
        return "worse"
    return "equivalent" if -margin < low and high < margin else "inconclusive"
