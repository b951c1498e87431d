"""What a search can maximise: each is one number from a lineup and its faces' embeddings."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from math import sqrt
from statistics import fmean
from typing import Self

import numpy as np
from numpy.typing import NDArray

from poseface import plugins
from poseface.errors import DivergedError, InputError
from poseface.evaluation.lineup import RANK1, Lineup
from poseface.evaluation.matching import Embeddings, Floats, margins, on_host, unit_length
from poseface.evaluation.roc import Scores, best_threshold, threshold_at
from poseface.evaluation.user_metrics import apply_metric

_TAR = re.compile(r"tar@far=(.+)")
_TITLES = {RANK1: "rank-1", "worst_yaw": "worst-yaw rank-1", "pair_accuracy": "pair accuracy"}
_MOST_PAIRS = 2**22


def checked(name: str) -> str:
    if name in _TITLES or plugins.is_plugin(name):
        return name
    if (rate := false_accept_rate(name)) and 1 / _MOST_PAIRS < rate < 1:
        return f"tar@far={rate:g}"
    raise ValueError(f"must be {', '.join(_TITLES)}, tar@far=RATE or module:name")


def false_accept_rate(name: str) -> float | None:
    with suppress(ValueError):
        return float(found[1]) if (found := _TAR.fullmatch(name.lower())) else None
    return None


def title(name: str) -> str:
    rate = false_accept_rate(name)
    return f"TAR at FAR {rate:g}" if rate else _TITLES.get(name, name)


def by_bin(values: NDArray[np.bool_ | np.float32], bins: NDArray[np.int64]) -> dict[int, float]:
    counts, sums = np.bincount(bins), np.bincount(bins, values)
    return {end: float(sums[end] / counts[end]) for end in counts.nonzero()[0].tolist()}


@dataclass(frozen=True)
class Matched:
    lineup: Lineup
    embeddings: Embeddings
    margins: Floats

    @classmethod
    def of(cls, embeddings: Embeddings, lineup: Lineup) -> Self:
        return cls(lineup, embeddings, margins(embeddings, lineup))

    def measure(self, objective: str) -> float:
        if objective in (RANK1, "worst_yaw"):
            rates = by_bin(self.margins > 0, self.lineup.bins).values()
            return fmean(rates) if objective == RANK1 else min(rates)
        if plugins.is_plugin(objective):
            return self._users(objective)
        scores, same = self._pairs
        if rate := false_accept_rate(objective):
            threshold = threshold_at(impostors := scores[~same], rate)
            return float(
                (scores[same] > (impostors.max() if threshold is None else threshold)).mean()
            )
        # Each half of the probes is judged at the threshold that suits the other half.
        halves = np.array_split(np.arange(len(scores)), 2) if len(scores) > 1 else [np.arange(1)]
        return fmean(
            _accuracy(
                scores[own], same[own], best_threshold(*_balanced(scores[other], same[other]))
            )
            for own, other in zip(halves, halves[::-1], strict=True)
        )

    def panels(self, count: int, inverted: bool = False) -> Iterator[Self]:
        """With only the probes of each of this many groups of people, or with all but those."""
        lineup = self.lineup
        panel = np.unique(lineup.person[lineup.probes], return_inverse=True)[1] % count
        for number in np.unique(panel):
            rows = (panel == number) != inverted
            own = replace(lineup, probes=lineup.probes[rows], bins=lineup.bins[rows])
            yield replace(self, lineup=own, margins=self.margins[rows])

    @cached_property
    def _pairs(self) -> tuple[Scores, NDArray[np.bool_]]:
        """[probes, gallery], by person. Where they are too many, the first people stand for all."""
        gallery, probes, person = self.lineup.gallery, self.lineup.probes, self.lineup.person
        probes = probes[person[probes].argsort(kind="stable")]
        if (share := sqrt(_MOST_PAIRS / (len(gallery) * len(probes)))) < 1:
            probes = probes[: int(len(probes) * share) + 1]
            theirs = np.isin(person[gallery], person[probes])
            kept = max(theirs.sum() + 1, int(len(gallery) * share))
            gallery = gallery[(~theirs).argsort(kind="stable")[:kept]]
        cosines = (
            unit_length(on_host(self.embeddings[probes]))
            @ unit_length(on_host(self.embeddings[gallery])).T
        )
        return cosines.astype(np.float64), person[probes, None] == person[gallery]

    def _users(self, name: str) -> float:
        assert self.lineup.labels is not None
        rows = np.concatenate([self.lineup.gallery, self.lineup.probes])
        value = apply_metric(name, self.lineup.labels.take(rows), on_host(self.embeddings[rows]))
        if isinstance(value, dict):
            raise InputError(f"As search.objective, {name} must give one number, not a dict.")
        if value is None:
            raise DivergedError(f"the objective {name} is not finite")
        return value


def _balanced(scores: Scores, same: NDArray[np.bool_]) -> tuple[Scores, NDArray[np.bool_]]:
    """The genuine pairs, and as many evenly spaced quantiles of the impostors."""
    genuine = scores[same]
    impostors = np.quantile(scores[~same], (np.arange(len(genuine)) + 0.5) / len(genuine))
    return np.concatenate([genuine, impostors]), np.arange(2 * len(genuine)) < len(genuine)


def _accuracy(scores: Scores, same: NDArray[np.bool_], threshold: float) -> float:
    return float((scores[same] > threshold).mean() + (scores[~same] <= threshold).mean()) / 2
