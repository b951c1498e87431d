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
    whole: Floats = margins_by_gallery(embeddings, lineup, [])[0]
    return whole


def margins_by_gallery(embeddings: Floats, lineup: Lineup, parts: Sequence[Numbers]) -> Floats:
    """[1 + parts, probes]: `margins` under the gallery and under parts of it, from one product."""
    found = np.full((1 + len(parts), len(lineup.probes)), -1, np.float32)
    if not len(lineup.gallery):
        return found
    gallery = lineup.gallery[lineup.person[lineup.gallery].argsort(kind="stable")]
    enrolled, sought = lineup.person[gallery], lineup.person[lineup.probes]
    own = enrolled.searchsorted(sought), enrolled.searchsorted(sought, "right")
    kept = (np.pad(np.isin(gallery, part), 1) for part in parts)
    ceilings = [np.where(each, np.float32(np.inf), -1) for each in kept]
    for block, cosines in _cosines(embeddings, lineup.probes, gallery):
        first, end = own[0][block], own[1][block]
        found[0, block] = _margins(cosines, first, end)
        for number, ceiling in enumerate(ceilings, start=1):
            found[number, block] = _margins(np.minimum(cosines, ceiling), first, end)
    if not np.isfinite(found).all():
        raise DivergedError("the embeddings are not finite")
    return np.where(np.abs(found) > _ROUNDING, found, 0)


def unit_length(embeddings: Floats) -> Floats:
    with np.errstate(invalid="ignore", over="ignore"):
        lengths = np.sqrt(np.vecdot(embeddings, embeddings))
        return np.asarray(embeddings / np.maximum(lengths, 1e-12)[..., None], np.float32)


def _cosines(
    embeddings: Floats, probes: Numbers, gallery: Numbers
) -> Iterator[tuple[slice, Floats]]:
    """Blocks of probes, and their cosines to the gallery between two columns of -1.

    The product is taken in large blocks, and handed out in ones that stay in the cache.
    """
    enrolled = unit_length(embeddings[gallery])
    step, few = (max(1, scores // len(gallery)) for scores in (_SCORES_AT_ONCE, _SCORES_IN_CACHE))
    cosines = np.full((min(step, len(probes)), len(gallery) + 2), -1, np.float32)
    for start in range(0, len(probes), step):
        faces = unit_length(embeddings[probes[start : start + step]])
        np.matmul(faces, enrolled.T, out=cosines[: len(faces), 1:-1])
        for row in range(0, len(faces), few):
            end = min(row + few, len(faces))
            yield slice(start + row, start + end), cosines[row:end]


def _margins(cosines: Floats, first: Numbers, end: Numbers) -> Floats:
    """Each row's own person has the gallery's faces from `first` up to `end`.

    So a row is three runs: other people, its own person, and other people again. One pass finds
    the best of each, and the columns of -1 keep the outer two from being empty.
    """
    runs = np.arange(0, cosines.size, cosines.shape[1]).repeat(3)
    runs[1::3] += first + 1
    runs[2::3] += end + 1
    before, own, after = np.maximum.reduceat(cosines.ravel(), runs).reshape(-1, 3).T
    return np.asarray(np.where(first < end, own, -1) - np.maximum(before, after))
