"""Parts a photo into the person and what is behind them."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt, gaussian_filter, label

from poseface.data.face import Image
from poseface.synthesis.filling import fill_grid
from poseface.synthesis.morphable import Floats

Mask = NDArray[np.bool_]

_SURELY_HEAD_CM = 2.2
"""This far inside the fitted head's outline, even a poor fit covers the real head."""
_LIKELY_HAIR_CM = 1.0
_FEWEST_PIXELS = 30
_ROUNDS = 1
_BINS = 32
_WISP_PX = 21


def find_person(photo: Image, covered: Mask, px_per_cm: float) -> Mask:
    """The head with its hair, by GrabCut (Rother et al., 2004) from the fitted head's pixels."""
    inside_cm = np.asarray(distance_transform_edt(covered)) / px_per_cm
    outside_cm = np.asarray(distance_transform_edt(~covered)) / px_per_cm
    sure, far = inside_cm > _SURELY_HEAD_CM, outside_cm > _LIKELY_HAIR_CM
    if min(sure.sum(), far.sum()) < _FEWEST_PIXELS:
        return covered
    # Long hair can fill most of the margins, but it is also the colour of the temples.
    temples = (inside_cm > _LIKELY_HAIR_CM) & ~sure
    temples[len(photo) // 3 :] = False
    own = np.maximum(3 * _likelihood(photo, sure), 1.7 * _likelihood(photo, temples))
    behind = _likelihood(photo, far) > own
    if (behind & ~sure).sum() < _FEWEST_PIXELS:
        return covered
    guess = np.select([sure, behind], [cv2.GC_FGD, cv2.GC_PR_BGD], cv2.GC_PR_FGD).astype(np.uint8)
    cv2.setRNGSeed(0)  # Its colour models start from k-means. Each thread has its own generator.
    models = np.zeros((1, 65)), np.zeros((1, 65))
    cv2.grabCut(photo, guess, (0, 0, 0, 0), *models, _ROUNDS, cv2.GC_INIT_WITH_MASK)
    pieces, _ = label((guess == cv2.GC_FGD) | (guess == cv2.GC_PR_FGD))
    return np.isin(pieces, np.unique(pieces[sure]))


def _likelihood(photo: Image, sample: Mask) -> Floats:
    """How common each pixel's colour is among these pixels."""
    bins = photo // (256 // _BINS)
    counts = np.zeros((_BINS,) * 3)
    np.add.at(counts, tuple(bins[sample].T), 1 / max(int(sample.sum()), 1))
    return np.asarray(gaussian_filter(counts, 1.0)[tuple(np.moveaxis(bins, -1, 0))] + 1e-4)


def backdrop(photo: Image, person: Mask) -> Floats:
    """The photo with the person painted out by the colours around them, [side, side, 3]."""
    clear = np.clip(np.asarray(distance_transform_edt(~person)) / 3 - 1, 0, 1)
    if clear.sum() < _FEWEST_PIXELS:
        clear = np.pad(np.zeros(np.subtract(person.shape, 2)), 1, constant_values=1)
    # Wisps of hair that were taken for background would stay behind as the head turns.
    rough = fill_grid(photo.astype(np.float32), clear, (32,))
    rough += clear[..., None] * (photo - rough)
    usual = cv2.medianBlur(rough.round().astype(np.uint8), _WISP_PX)
    unusual = np.abs(photo - usual.astype(np.float32)).max(-1) / 12
    return fill_grid(photo.astype(np.float32), clear / (1 + unusual**4), (32, 8, 2))
