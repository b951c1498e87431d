"""Fingerprints, which know a picture again after re-encoding, resizing or mirroring.

A fingerprint is a small grey thumbnail. Two are compared where they differ most, not on average:
in a studio, photos of different people are the same but for the few cells that hold the face.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from poseface.data.face import Image

Fingerprints = NDArray[np.uint8]
"""[pictures, SIDE, SIDE]."""

SIDE = 24
TOLERANCE = 0.25
"""In deviations of the picture's own brightness. docs/data.md has the measurements behind it."""
_FAINTEST_DEVIATION = 2


def fingerprint(image: Image) -> bytes:
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA).tobytes()


def standardised(fingerprints: Fingerprints) -> NDArray[np.float32]:
    """With a mean of 0 and a deviation of 1. A blank picture is NaN, and resembles nothing."""
    cells = fingerprints.astype(np.float32)
    cells -= cells.mean((1, 2), keepdims=True)
    deviation = np.sqrt(np.einsum("pyx,pyx->p", cells, cells)) / SIDE
    cells /= np.where(deviation < _FAINTEST_DEVIATION, np.nan, deviation)[:, None, None]
    return cells


def distances(one: Fingerprints, other: Fingerprints) -> NDArray[np.float32]:
    """[2, pairs]: each pair's distance as it is, and with one of the two mirrored."""
    a, b = standardised(one), standardised(other)
    return np.stack([np.abs(a - view).max((1, 2)) for view in (b, b[:, :, ::-1])])
