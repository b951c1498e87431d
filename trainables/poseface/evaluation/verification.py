"""Verification on a table's pair lists. Each fold is judged at thresholds from the others."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from poseface.data.pair_lists import Pair
from poseface.data.poses import measured_degrees
from poseface.errors import InputError
from poseface.evaluation.evidence import Evidence
from poseface.evaluation.matching import unit_length
from poseface.evaluation.roc import Scores, auc_and_eer, best_threshold, threshold_at
from poseface.evaluation.statistics import clopper_pearson, t_half_width

Flags = NDArray[np.bool_]


def require_paired_faces(pairs: Sequence[Pair], labels: pa.Table) -> None:
    rows = _rows_by_source(labels) if pairs else {}
    for pair in pairs:
        for source in (pair.first, pair.second):
            if source not in rows:
                raise InputError(f"A pair list needs {source!r}, which the table lacks.")


@dataclass(frozen=True)
class JudgedList:
    """One model on one pair list. Each array has an entry a pair."""

    rows: NDArray[np.intp]
    same: Flags
    folds: NDArray[np.int64]
    scores: Scores

    @cached_property
    def members(self) -> list[Flags]:
        return [self.folds == fold for fold in np.unique(self.folds)]

    @cached_property
    def right(self) -> Flags:
        return _judged(self.scores, self.same, self.members)

    def accuracy(self) -> dict[str, Any]:
        return _accuracy(self.right, self.members)


def judged_lists(evidence: Evidence) -> dict[str, JudgedList]:
    """Those with two folds and both kinds of pair. A pair's score is its cosine."""
    if not evidence.pairs:
        return {}
    row_of = _rows_by_source(evidence.labels)
    kept = [pair for pair in evidence.pairs if pair.first in row_of and pair.second in row_of]
    first = unit_length(evidence.views[:2].sum(axis=0))
    second = first if evidence.from_afar is None else unit_length(evidence.from_afar)
    found = {}
    for name in sorted({pair.protocol for pair in kept}):
        pairs = [pair for pair in kept if pair.protocol == name]
        same, folds = np.array([p.same for p in pairs], bool), np.array([p.fold for p in pairs])
        if len(np.unique(folds)) > 1 and same.any() and not same.all():
            rows = np.array([(row_of[pair.first], row_of[pair.second]) for pair in pairs])
            scores = np.vecdot(first[rows[:, 0]], second[rows[:, 1]]).astype(np.float64)
            found[name] = JudgedList(rows, same, folds, scores)
    return found


def verification(evidence: Evidence) -> dict[str, Any]:
    """By pair list. A pair that lacks a face is left out and counted."""
    if not evidence.pairs:
        return {}
    yaw_deg, settings = np.abs(measured_degrees(evidence.labels, "yaw_deg")), evidence.settings
    scored = {}
    for name, own in judged_lists(evidence).items():
        auc, eer = auc_and_eer(own.scores, own.same)
        scored[name] = {
            **own.accuracy(),
            "impostor_pairs": int((~own.same).sum()),
            "auc": auc,
            "eer": eer,
            **_true_accepts(own.scores, own.same, own.members, settings.false_accept_rates),
            **_by_pose(own.right, yaw_deg[own.rows].max(axis=1), settings.pose_edges_deg),
        }
    present = set(evidence.labels["source"].to_pylist())
    left_out = Counter(p.protocol for p in evidence.pairs if not {p.first, p.second} <= present)
    unscored = sorted({pair.protocol for pair in evidence.pairs} - scored.keys())
    found = {"verification": scored, "pairs_left_out": dict(left_out), "unscored_lists": unscored}
    return {key: value for key, value in found.items() if value}


def _rows_by_source(labels: pa.Table) -> dict[str, int]:
    return {source: row for row, source in enumerate(labels["source"].to_pylist())}


def _judged(scores: Scores, same: Flags, folds: Sequence[Flags]) -> Flags:
    """Which pairs are right at the threshold that suits the other folds best."""
    right = np.empty_like(same)
    for own in folds:
        right[own] = (scores[own] > best_threshold(scores[~own], same[~own])) == same[own]
    return right


def _accuracy(right: Flags, folds: Sequence[Flags]) -> dict[str, Any]:
    by_fold = [right[own].mean() for own in folds]
    mean, count = float(np.mean(by_fold)), len(by_fold)
    # Folds share no people, so they are the sample. They can all agree by chance, so the interval
    # is never narrower than Clopper and Pearson's for independent pairs.
    half = t_half_width(float(np.var(by_fold, ddof=1)) / count, count)
    low, high = clopper_pearson(mean, len(right))
    return {
        "accuracy": mean,
        "low": max(min(mean - half, low), 0),
        "high": min(max(mean + half, high), 1),
        "pairs": len(right),
        "folds": count,
    }


def _true_accepts(
    scores: Scores, same: Flags, folds: Sequence[Flags], rates: Sequence[float]
) -> dict[str, Any]:
    found, too_few = {}, []
    for rate in rates:
        accepted = np.empty_like(same)
        for own in folds:
            if (threshold := threshold_at(scores[~own & ~same], rate)) is None:
                too_few.append(f"{rate:g}")
                break
            accepted[own] = scores[own] > threshold
        else:
            found[f"{rate:g}"] = {
                "true_accept_rate": float(accepted[same].mean()),
                "false_accept_rate": float(accepted[~same].mean()),
            }
    return {"at_false_accept_rate": found, "too_few_impostors_for": too_few}


def _by_pose(right: Flags, yaw_deg: NDArray[np.float64], edges: Sequence[float]) -> dict[str, Any]:
    """Peng et al.'s Table 9. `yaw_deg` is the larger of a pair's two, and NaN is in no range."""
    ranges = {f"0-{edges[0]:g}": yaw_deg <= edges[0]}
    ranges |= {f"{a:g}-{b:g}": (a < yaw_deg) & (yaw_deg <= b) for a, b in pairwise(edges)}
    ranges |= {f">{edge:g}": yaw_deg > edge for edge in (edges[-1], edges[0])}
    found = {}
    for name, within in ranges.items():
        if pairs := int(within.sum()):
            accuracy = float(right[within].mean())
            low, high = clopper_pearson(accuracy, pairs)
            found[name] = {"accuracy": accuracy, "low": low, "high": high, "pairs": pairs}
    return {"by_pose": found} if found else {}
