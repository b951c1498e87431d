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

_SCORES_AT_ONCE = 2**25
_SCORES_IN_CACHE = 2**19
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
    for block, cosines, runs in _cosines(embeddings, lineup):
        found[block] = _margins(*_best(cosines, runs))
    return found


def hits_by_gallery(
    embeddings: Floats, lineup: Lineup, parts: Sequence[Numbers]
) -> NDArray[np.bool_]:
    """[1 + parts, probes]: the hits under the gallery and under parts of it, from one product.

    Where a probe's own faces in a part beat everyone else's in the whole, the part is not searched.
    """
    hits = np.zeros((1 + len(parts), len(lineup.probes)), bool)
    gallery = _by_person(lineup)
    kept = [np.pad(np.isin(gallery, part), 1) for part in (gallery, *parts)]
    ceilings = np.where(kept, np.float32(np.inf), -1)
    for block, cosines, runs in _cosines(embeddings, lineup):
        columns = runs[:, :1] + np.arange(np.diff(runs).max(initial=1))
        columns[columns >= runs[:, 1:]] = 0
        own = np.minimum(np.take_along_axis(cosines, columns, 1), ceilings[:, columns]).max(2)
        hits[:, block] = _margins(own, _best(cosines, runs)[1]) > 0
        for part in range(1, len(hits)):
            if len(rows := np.flatnonzero(~hits[part, block])):
                within = cosines[rows]
                np.minimum(within, ceilings[part], out=within)
                hits[part, block.start + rows] = _margins(*_best(within, runs[rows])) > 0
    return hits


def unit_length(embeddings: Floats) -> Floats:
    with np.errstate(invalid="ignore", over="ignore"):
        lengths = np.sqrt(np.vecdot(embeddings, embeddings))
        return np.asarray(embeddings / np.maximum(lengths, 1e-12)[..., None], np.float32)


def _by_person(lineup: Lineup) -> Numbers:
    return lineup.gallery[lineup.person[lineup.gallery].argsort(kind="stable")]


def _cosines(embeddings: Floats, lineup: Lineup) -> Iterator[tuple[slice, Floats, Numbers]]:
    """Blocks of probes, their cosines to the gallery, and the run of each one's own person.

    The gallery is `_by_person`, between two columns of -1. A run is a first column and an end.
    The product is taken in large blocks, and handed out in ones that stay in the cache.
    """
    if not len(gallery := _by_person(lineup)):
        return
    probes, person, enrolled = lineup.probes, lineup.person, unit_length(embeddings[gallery])
    runs = 1 + person[gallery].searchsorted(person[probes, None] + (0, 1))
    step, few = (max(1, scores // len(gallery)) for scores in (_SCORES_AT_ONCE, _SCORES_IN_CACHE))
    cosines = np.full((min(step, len(probes)), len(gallery) + 2), -1, np.float32)
    for start in range(0, len(probes), step):
        faces = unit_length(embeddings[probes[start : start + step]])
        np.matmul(faces, enrolled.T, out=cosines[: len(faces), 1:-1])
        for row in range(0, len(faces), few):
            end = min(row + few, len(faces))
            yield (block := slice(start + row, start + end)), cosines[row:end], runs[block]


def _best(cosines: Floats, runs: Numbers) -> tuple[Floats, Floats]:
    """Each row's best for its own person, and for anyone else.

    A row is three runs: other people, its own person, and other people again. One pass finds the
    best of each, and the columns of -1 keep the outer two from being empty.
    """
    starts = np.arange(0, cosines.size, cosines.shape[1]).repeat(3).reshape(-1, 3)
    starts[:, 1:] += runs
    before, own, after = np.maximum.reduceat(cosines.ravel(), starts.ravel()).reshape(-1, 3).T
    return np.where(runs[:, 0] < runs[:, 1], own, -1), np.maximum(before, after)


def _margins(own: Floats, others: Floats) -> Floats:
    if not np.isfinite(found := own - others).all():
        raise DivergedError("the embeddings are not finite")
    return np.where(np.abs(found) > _ROUNDING, found, 0)
