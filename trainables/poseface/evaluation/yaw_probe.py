"""How well ridge regression reads yaw from the identity feature of people it has not seen.

A feature that treats a face and its mirror alike hides yaw's sign and may still give away its
size, so both are read.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from poseface.data.poses import measured_degrees
from poseface.evaluation.evidence import Evidence
from poseface.evaluation.matching import unit_length
from poseface.evaluation.statistics import t_half_width

Array = NDArray[np.float64]

PENALTIES = np.logspace(-6, 1, 8)
"""On the squared weights, beside the mean squared error, for features of unit length."""
_FEWEST_PEOPLE = 3


def yaw_probe(evidence: Evidence) -> dict[str, Any]:
    yaw_deg = measured_degrees(evidence.labels, "yaw_deg")
    known = np.flatnonzero(np.isfinite(yaw_deg))
    names = evidence.labels["identity"].to_numpy()[known]
    people, person = np.unique(names, return_inverse=True)
    if len(people) < _FEWEST_PEOPLE or not np.ptp(yaw_deg[known]):
        return {}
    fold = person % evidence.settings.yaw_probe_folds
    truth = np.column_stack([yaw_deg[known], np.abs(yaw_deg[known])])
    read = _cross_validated(evidence.views[0], known, truth, fold)
    found = {
        name: _errors(truth[:, column], read[:, column], fold, person)
        for column, name in enumerate(["yaw", "abs_yaw"])
        if np.ptp(truth[:, column])
    }
    return {"yaw_probe": {**found, "faces": len(person), "people": len(people)}}


def _cross_validated(
    embeddings: NDArray[np.float32], rows: NDArray[np.intp], truth: Array, fold: NDArray[np.intp]
) -> Array:
    """[rows, targets]. A fold's penalty is the one that cross-validates best among the others."""
    folds = range(fold.max() + 1)

    def inputs(f: int) -> Array:
        features = unit_length(embeddings[rows[fold == f]])
        return np.column_stack([np.ones(len(features)), features])

    moments = [(x.T @ x, x.T @ truth[fold == f]) for f, x in enumerate(map(inputs, folds))]

    def weights(without: Collection[int]) -> Array:
        kept = [moments[f] for f in folds if f not in without]
        return _ridge(*(np.sum(each, axis=0) for each in zip(*kept, strict=True)))

    losses = np.zeros((len(folds), len(PENALTIES), truth.shape[1]))
    for a in folds:
        for b in folds[:a]:
            fitted = weights(without=(a, b))
            for outer, inner in ((a, b), (b, a)):
                # The squared error, less the targets' own squares, which no penalty changes.
                xx, xy = moments[inner]
                losses[outer] += (fitted * (xx @ fitted - 2 * xy)).sum(axis=1)
    read = np.empty_like(truth)
    for f in folds:
        chosen = weights(without=[f])[losses[f].argmin(axis=0), :, np.arange(truth.shape[1])]
        read[fold == f] = inputs(f) @ chosen.T
    return read


def _ridge(xx: Array, xy: Array) -> Array:
    """[penalties, inputs, targets], from sums of products. The first input is 1, and is free."""
    x_mean, y_mean = xx[0, 1:] / xx[0, 0], xy[0] / xx[0, 0]
    values, vectors = np.linalg.eigh(xx[1:, 1:] / xx[0, 0] - np.outer(x_mean, x_mean))
    turned = vectors.T @ (xy[1:] / xx[0, 0] - np.outer(x_mean, y_mean))
    slopes = vectors @ (turned / (values + PENALTIES[:, None])[..., None])
    return np.concatenate([(y_mean - x_mean @ slopes)[:, None], slopes], axis=1)


def _errors(
    truth: Array, read: Array, fold: NDArray[np.intp], person: NDArray[np.intp]
) -> dict[str, float]:
    """Mean absolute errors, with each person counting alike. A guess is the other folds' median."""
    guess = np.array([np.median(truth[fold != f]) for f in np.unique(fold)])[fold]
    errors, guess_errors = (
        np.bincount(person, np.abs(each - truth)) / np.bincount(person) for each in (read, guess)
    )
    mean = float(errors.mean())
    half = t_half_width(float(errors.var(ddof=1)) / len(errors), len(errors))
    return {
        "error_deg": mean,
        "low": max(mean - half, 0.0),
        "high": mean + half,
        "guess_error_deg": float(guess_errors.mean()),
        "r2": float(1 - np.mean((read - truth) ** 2) / truth.var()),
    }
