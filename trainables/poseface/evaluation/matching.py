"""Matches probes against a gallery by cosine similarity.

It is in numpy, so that `posetune evaluate` loads no torch.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from poseface.errors import DivergedError
from poseface.evaluation.lineup import Lineup

if TYPE_CHECKING:
    from torch import Tensor

Floats = NDArray[np.float32]
Numbers = NDArray[np.intp]

_SCORES_AT_ONCE = 2**24
_ROUNDING = 1e-6
"""A matrix product can give two equal gallery faces cosines that differ by this much."""


def margins(embeddings: "Tensor | Floats", lineup: Lineup) -> Floats:
    """For each probe, its best score against its own person less its best against anyone else.

    The probe is a rank-1 hit exactly when this is above zero, so a tie is a miss.
    `embeddings` is [rows, features].
    """
    if not isinstance(embeddings, np.ndarray):
        embeddings = embeddings.float().numpy(force=True)
    found = np.full(len(lineup.probes), -1, np.float32)
    if len(gallery := _by_person(lineup.gallery, lineup)):
        for block, cosines in _cosines(embeddings, lineup.probes, gallery):
            sought = lineup.person[lineup.probes[block]]
            found[block] = _margins(cosines, sought, lineup.person[gallery])
    return found


def margins_by_gallery(embeddings: Floats, lineup: Lineup, galleries: Sequence[Numbers]) -> Floats:
    """[galleries, probes]: `margins` with each of these for its gallery, from one product."""
    found = np.empty((len(galleries), len(lineup.probes)), np.float32)
    everyone = _by_person(np.unique(np.concatenate(galleries)), lineup)
    members = [np.isin(everyone, gallery) for gallery in galleries]
    for block, cosines in _cosines(embeddings, lineup.probes, everyone):
        sought = lineup.person[lineup.probes[block]]
        for own, kept in zip(found, members, strict=True):
            columns = cosines.compress(np.pad(kept, 1, constant_values=True), axis=1)
            own[block] = _margins(columns, sought, lineup.person[everyone[kept]])
    return found


def unit_length(embeddings: Floats) -> Floats:
    with np.errstate(invalid="ignore", over="ignore"):
        lengths = np.sqrt(np.vecdot(embeddings, embeddings))
        return np.asarray(embeddings / np.maximum(lengths, 1e-12)[..., None], np.float32)


def _by_person(rows: Numbers, lineup: Lineup) -> Numbers:
    return rows[lineup.person[rows].argsort(kind="stable")]


def _cosines(
    embeddings: Floats, probes: Numbers, gallery: Numbers
) -> Iterator[tuple[slice, Floats]]:
    """Blocks of probes, and their cosines to the gallery between two columns of -1.

    Each block overwrites the last.
    """
    enrolled, step = unit_length(embeddings[gallery]), max(1, _SCORES_AT_ONCE // len(gallery))
    cosines = np.full((min(step, len(probes)), len(gallery) + 2), -1, np.float32)
    for start in range(0, len(probes), step):
        faces = unit_length(embeddings[probes[block := slice(start, start + step)]])
        np.matmul(faces, enrolled.T, out=cosines[: len(faces), 1:-1])
        yield block, cosines[: len(faces)]


def _margins(cosines: Floats, sought: Numbers, enrolled: Numbers) -> Floats:
    """`sought` is each row's person, and `enrolled` each inner column's, in rising order.

    So a row is three runs: other people, its own person, and other people again. One pass finds
    the best of each, and the columns of -1 keep the outer two from being empty.
    """
    first, end = enrolled.searchsorted(sought), enrolled.searchsorted(sought, "right")
    runs = np.arange(0, cosines.size, cosines.shape[1]).repeat(3)
    runs[1::3] += first + 1
    runs[2::3] += end + 1
    before, own, after = np.maximum.reduceat(cosines.ravel(), runs).reshape(-1, 3).T
    found = np.where(first < end, own, -1) - np.maximum(before, after)
    if not np.isfinite(found).all():
        raise DivergedError("the embeddings are not finite")
    return np.where(np.abs(found) > _ROUNDING, found, 0)
