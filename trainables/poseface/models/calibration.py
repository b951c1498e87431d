"""Works out how a recogniser wants its images, by how well it then tells real people apart.

A recogniser that is fed wrongly gives no error, only worse embeddings. So each convention that
its file allows is tried on some pairs of faces, and the likeliest stays unless another is clearly
better.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from poseface.data.face import Image
from poseface.data.images import fitted
from poseface.data.selection import Selection, class_numbers, from_afar
from poseface.errors import InputError
from poseface.models.convention import Convention
from poseface.models.recogniser import Recogniser

Cosines = NDArray[np.float64]
"""Of each pair's first face to every pair's second."""

_PAIRS = 24
_PAIRS_AT_FIRST = 8
_LEAST_T = 4
_RECOGNISES = 2.0
"""A separation, in standard deviations of the cosines between different people."""
_HOPELESS, _LEAST_SHARE = 0.75, 0.04
"""Of a separation: what a rival must reach on the first pairs, and what it must add on all."""
_LARGE_GAIN, _CHANCE = 0.75, 0.1
_ALIKE, _NEARLY_ALIKE = 1 - 1e-5, 1 - 1e-3
_LONE_COPY_PX = 32


@dataclass(frozen=True)
class Sample:
    """Pairs of faces of one person."""

    images: Sequence[Image]
    """Two a pair."""
    person: NDArray[np.int64]
    """One a pair."""

    @classmethod
    def of(cls, faces: Selection) -> "Sample":
        """People take turns. Someone with one face is paired with its blurred mirror image."""
        person = class_numbers(faces.labels)
        rows = np.random.default_rng(0).permutation(len(person))
        rows = rows[np.argsort(person[rows], kind="stable")]
        counts = np.bincount(person)
        place = np.arange(len(rows)) - (counts.cumsum() - counts)[person[rows]]
        lone = counts[person[rows]] == 1
        starts = np.flatnonzero(lone | ((place % 2 == 0) & (place + 1 < counts[person[rows]])))
        starts = starts[np.lexsort((rows[starts], place[starts], lone[starts]))][:_PAIRS]
        pairs = rows[np.stack([starts, starts + ~lone[starts]], axis=1)]
        images = dict(zip(wanted := np.unique(pairs), faces.images(wanted), strict=True))
        both = [(images[a], images[b] if a != b else _altered(images[a])) for a, b in pairs]
        return cls([image for pair in both for image in pair], person[pairs[:, 0]])


def _altered(image: Image) -> Image:
    return np.asarray(from_afar(image[None, :, ::-1], _LONE_COPY_PX)[0])


def calibrate(recogniser: Recogniser, stated: Convention, sample: Sample) -> Convention:
    """The convention with nothing left `auto`. A recogniser that collapses under it is refused."""
    allowed = list(dict.fromkeys(map(stated.over, recogniser.conventions)))
    if stated.output not in (
        names := ["auto", *dict.fromkeys(c.output for c in recogniser.conventions)]
    ):
        raise InputError(f"{recogniser.file} has no output {stated.output}, but {names[1:]}.")
    if len(set(sample.person)) < 2:
        return allowed[0]

    @cache
    def embedded(convention: Convention, start: int, end: int) -> NDArray[np.float64]:
        size = recogniser.size(convention)
        pixels = np.stack([fitted(image, *size) for image in sample.images[2 * start : 2 * end]])
        embeddings = recogniser(pixels, convention).astype(np.float64)
        return np.asarray(embeddings / np.linalg.norm(embeddings, axis=1)[:, None].clip(min=1e-30))

    def cosines(convention: Convention, pairs: int = _PAIRS) -> Cosines:
        spans = [(0, _PAIRS_AT_FIRST), (_PAIRS_AT_FIRST, _PAIRS)]
        spans = spans[: 1 + (min(pairs, len(sample.person)) > _PAIRS_AT_FIRST)]
        unit = np.concatenate([embedded(convention, *span) for span in spans])
        return np.asarray(unit[::2] @ unit[1::2].T)

    def beats(rival: Convention, best: Convention) -> bool:
        early = [_separations(cosines(c, _PAIRS_AT_FIRST), sample) for c in (rival, best)]
        if early[0].mean() < _HOPELESS * early[1].mean():
            return False
        own, theirs = (_separations(cosines(c), sample) for c in (rival, best))
        gains = own - theirs
        sure = gains.mean() * np.sqrt(len(gains)) > _LEAST_T * gains.std(ddof=1)
        least = _LEAST_SHARE * own.mean() if own.mean() > _RECOGNISES else _LARGE_GAIN
        return bool(sure and len(gains) > 2 and gains.mean() > least)

    best = next((each for each in allowed if _runs(recogniser, each)), allowed[0])
    for name in ("input_layout", "input_range", "output", "input_channels"):
        for rival in [c for c in allowed if c == best.model_copy(update={name: getattr(c, name)})]:
            with suppress(InputError):
                best = rival if beats(rival, best) else best
    _refuse_collapse(recogniser, best, cosines(best), sample)
    return best


def _runs(recogniser: Recogniser, convention: Convention) -> bool:
    """A wrong layout fails outright, and a wrong range can overflow."""
    try:
        recogniser(np.full((1, *recogniser.size(convention), 3), 200, np.uint8), convention)
    except InputError:
        return False
    return True


def _impostors(cosines: Cosines, sample: Sample) -> NDArray[np.float64]:
    person = sample.person[: len(cosines)]
    return np.asarray(cosines[person[:, None] != person])


def _separations(cosines: Cosines, sample: Sample) -> NDArray[np.float64]:
    """By how many standard deviations each pair's cosine exceeds those of different people."""
    if not len(others := _impostors(cosines, sample)):
        return np.zeros(len(cosines))
    return np.asarray((cosines.diagonal() - others.mean()) / max(others.std(), 1 - _ALIKE))


def _refuse_collapse(
    recogniser: Recogniser, convention: Convention, cosines: Cosines, sample: Sample
) -> None:
    typical = np.median(_impostors(cosines, sample)) if cosines.any() else 1
    at_chance = _separations(cosines, sample).mean() < _CHANCE
    different = any(not np.array_equal(image, sample.images[0]) for image in sample.images[2::2])
    if different and typical > (_NEARLY_ALIKE if at_chance else _ALIKE):
        raise InputError(
            f"{recogniser.file} gives different people embeddings that are almost identical, so it "
            f"can recognise nobody. It was fed {convention}. Either it expects another input "
            "range, or its training or its conversion has collapsed."
        )
