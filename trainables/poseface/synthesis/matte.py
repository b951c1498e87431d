"""Parts a photo into the person and what is behind them."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt, gaussian_filter, gaussian_filter1d, label

from poseface.data.face import Image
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
    behind = _likelihood(photo, far) > 3 * _likelihood(photo, sure)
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
    np.add.at(counts, tuple(bins[sample].T), 1 / sample.sum())
    return np.asarray(gaussian_filter(counts, 1.0)[tuple(np.moveaxis(bins, -1, 0))] + 1e-4)


def backdrop(photo: Image, person: Mask) -> Floats:
    """The photo with the person painted out by the colours around them, [side, side, 3]."""
    clear = np.clip(np.asarray(distance_transform_edt(~person)) / 3 - 1, 0, 1)
    if clear.sum() < _FEWEST_PIXELS:
        clear = np.pad(np.zeros(np.subtract(person.shape, 2)), 1, constant_values=1)
    # Wisps of hair that were taken for background would stay behind as the head turns.
    rough = spread_colours(photo.astype(np.float32), clear, (32,))
    rough += clear[..., None] * (photo - rough)
    usual = cv2.medianBlur(rough.round().astype(np.uint8), _WISP_PX)
    unusual = np.abs(photo - usual.astype(np.float32)).max(-1) / 12
    return spread_colours(photo.astype(np.float32), clear / (1 + unusual**4), (32, 8, 2))


def spread_colours(colours: Floats, trust: Floats, reaches: tuple[float, ...]) -> Floats:
    """Fill a grid of colours, [..., 3], from its trusted cells: the far, then the near."""
    weighted = np.concatenate([colours * trust[..., None], trust[..., None]], -1, dtype=np.float32)
    total = weighted.reshape(-1, 4).sum(0)
    filled = total[:3] / total[3]
    for reach in reaches:
        near = _blurred(weighted, reach)
        doubt = 0.03 * near[..., 3].max()
        filled = (near[..., :3] + doubt * filled) / (near[..., 3:] + doubt)
    return np.asarray(filled, np.float32)


def _blurred(grid: Floats, reach: float) -> Floats:
    """Along all axes but the last. On so small a grid, a matrix is quicker than a filter."""
    for axis, size in enumerate(grid.shape[:-1]):
        weights = gaussian_filter1d(np.eye(size, dtype=np.float32), reach, axis=0, truncate=3)
        grid = np.moveaxis(np.tensordot(weights, grid, (1, axis)), 0, axis)
    return grid
