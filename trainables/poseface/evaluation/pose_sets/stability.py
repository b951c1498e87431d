"""How often a chosen pose set would be chosen again, had other people been photographed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from poseface.evaluation.pose_sets.candidates import Candidates
from poseface.evaluation.pose_sets.counting import Members
from poseface.evaluation.pose_sets.gallery import Mask, Numbers
from poseface.evaluation.pose_sets.search import worth

_RESAMPLES = 500


def stability(
    rivals: Sequence[Members],
    hits: Mask,
    person: Numbers,
    bins: Numbers | None,
    candidates: Candidates,
    tolerance: float,
    seed: int,
) -> dict[str, Any]:
    """Shares of bootstrap resamples of the people. `hits` is [rivals, probes], the choice first."""
    present, person = np.unique(person, return_inverse=True)
    people = len(present)
    cell = person if bins is None else bins * people + person
    cells = (cell.max() // people + 1) * people
    counts = np.array([np.bincount(cell, own, cells) for own in [*hits, np.ones(len(cell))]])
    draws = np.random.default_rng(seed).multinomial(people, [1 / people] * people, _RESAMPLES)
    sums = (counts.reshape(len(counts), -1, people) @ draws.T.astype(float)).T
    scores = worth(sums[..., :-1], sums[..., -1:], worst=bins is not None)

    best = scores == scores.max(1, keepdims=True)
    wins = (best / best.sum(1, keepdims=True)).mean(0)
    shares = np.zeros(len(candidates.poses))
    for members, share in zip(rivals, wins, strict=True):
        shares[list(members)] += share
    return {
        "resamples": _RESAMPLES,
        "sets_compared": len(rivals),
        "best_again": float(best[:, 0].mean()),
        "within_tolerance_of_best": float(np.mean(scores[:, 0] >= scores.max(1) - tolerance)),
        "poses": [
            candidates.poses[n]._asdict() | {"in_best_set": round(float(shares[n]), 4)}
            for n in np.argsort(-shares, kind="stable")
            if shares[n]
        ],
    }
