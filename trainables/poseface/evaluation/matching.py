"""Matches probes against a gallery by cosine similarity.

On the host it is in numpy, so that `posetune evaluate` loads no torch.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from poseface.errors import DivergedError
from poseface.evaluation.lineup import Lineup

if TYPE_CHECKING:
    from torch import Tensor

Floats = NDArray[np.float32]
Numbers = NDArray[np.intp]

_SCORES_AT_ONCE = 2**25
_PROBES_AT_ONCE = 2**14
_SCORES_IN_CACHE = 2**19
_ROUNDING = 1e-6
"""A matrix product can give two equal gallery faces cosines that differ by this much."""


class Embeddings(Protocol):
    """[rows, features]: an array, a tensor, or what computes the rows that are asked for."""

    def __getitem__(self, rows: Numbers, /) -> "Tensor | Floats": ...


def on_host(values: "Tensor | Floats") -> Floats:
    return values if isinstance(values, np.ndarray) else values.float().numpy(force=True)


def margins(embeddings: Embeddings, lineup: Lineup) -> Floats:
    """For each probe, its best score against its own person less its best against anyone else.

    The probe is a rank-1 hit exactly when this is above zero, so a tie is a miss. The probes are
    taken in blocks, and embeddings that are on a GPU are matched there.
    """
    if not (len(lineup.gallery) and len(lineup.probes)):
        return np.full(len(lineup.probes), -1, np.float32)
    rows, person = _by_person(lineup), lineup.person
    blocks = np.array_split(lineup.probes, 1 + len(lineup.probes) // _PROBES_AT_ONCE)
    if isinstance(gallery := embeddings[rows], np.ndarray) or gallery.is_cpu:
        gallery, enrolled = unit_length(on_host(gallery)), person[rows]
        probes = ((unit_length(on_host(embeddings[own])), person[own]) for own in blocks)
        best = [best_cosines(gallery, enrolled, *own) for own in probes]
    else:
        best = _best_on_a_gpu(gallery, person[rows], ((embeddings[b], person[b]) for b in blocks))
    return _margins(*np.concatenate(best, axis=1))


def _best_on_a_gpu(
    gallery: "Tensor", enrolled: Numbers, blocks: Iterable[tuple[Any, Numbers]]
) -> list[tuple[Floats, Floats]]:
    """As `best_cosines`, for each block of probes and their people."""
    import torch
    from torch.nn.functional import normalize

    gallery, people = normalize(gallery.float()), torch.from_numpy(enrolled).to(gallery.device)
    found, step = [], max(1, _SCORES_AT_ONCE // len(gallery))
    for probes, sought in blocks:
        sides = normalize(probes.float()), torch.from_numpy(sought).to(gallery.device)
        for faces, person in zip(*(side.split(step) for side in sides), strict=True):
            cosines, same = faces @ gallery.T, person[:, None] == people
            own = cosines.masked_fill(~same, -torch.inf).amax(1)
            found.append((own, cosines.masked_fill_(same, -torch.inf).amax(1)))
    return [(on_host(own), on_host(others)) for own, others in found]


def best_cosines(
    gallery: Floats, enrolled: Numbers, probes: Floats, sought: Numbers
) -> tuple[Floats, Floats]:
    """Each probe's best with its own person, and with anyone else. With nobody, it is -inf.

    The vectors are of unit length. `enrolled` and `sought` are their people, and `enrolled` rises.
    """
    own, others = np.full((2, len(probes)), -np.inf, np.float32)
    for block, cosines, runs in _cosines(gallery, enrolled, probes, sought):
        own[block], others[block] = _best(cosines, runs)
    return own, others


def beatable(own: Floats) -> Floats:
    """The tie rule: a probe is a hit only if everyone else's cosine is below this."""
    return own - _ROUNDING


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
    for block, cosines, runs in _cosines(*_sides(embeddings, lineup)):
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


def _sides(embeddings: Floats, lineup: Lineup) -> tuple[Floats, Numbers, Floats, Numbers]:
    gallery, probes, person = _by_person(lineup), lineup.probes, lineup.person
    enrolled, sought = unit_length(embeddings[gallery]), unit_length(embeddings[probes])
    return enrolled, person[gallery], sought, person[probes]


def _cosines(
    gallery: Floats, enrolled: Numbers, probes: Floats, sought: Numbers
) -> Iterator[tuple[slice, Floats, Numbers]]:
    """Blocks of probes, their cosines to the gallery, and the run of each one's own person.

    The gallery lies between two columns of -inf. A run is a first column and an end.
    The product is taken in large blocks, and handed out in ones that stay in the cache.
    """
    if not len(gallery):
        return
    runs = 1 + enrolled.searchsorted(sought[:, None] + (0, 1))
    step, few = (max(1, scores // len(gallery)) for scores in (_SCORES_AT_ONCE, _SCORES_IN_CACHE))
    cosines = np.empty((min(step, len(probes)), len(gallery) + 2), np.float32)
    cosines[:, [0, -1]] = -np.inf
    for start in range(0, len(probes), step):
        faces = probes[start : start + step]
        np.matmul(faces, gallery.T, out=cosines[: len(faces), 1:-1])
        for row in range(0, len(faces), few):
            end = min(row + few, len(faces))
            yield (block := slice(start + row, start + end)), cosines[row:end], runs[block]


def _best(cosines: Floats, runs: Numbers) -> tuple[Floats, Floats]:
    """Each row's best for its own person, and for anyone else.

    A row is three runs: other people, its own person, and other people again. One pass finds the
    best of each, and the columns of -inf keep the outer two from being empty.
    """
    starts = np.arange(0, cosines.size, cosines.shape[1]).repeat(3).reshape(-1, 3)
    starts[:, 1:] += runs
    before, own, after = np.maximum.reduceat(cosines.ravel(), starts.ravel()).reshape(-1, 3).T
    return np.where(runs[:, 0] < runs[:, 1], own, -np.inf), np.maximum(before, after)


def _margins(own: Floats, others: Floats) -> Floats:
    own, others = np.maximum(own, -1), np.maximum(others, -1)
    if not np.isfinite(found := own - others).all():
        raise DivergedError("the embeddings are not finite")
    return np.where((beatable(own) > others) | (beatable(others) > own), found, 0)
