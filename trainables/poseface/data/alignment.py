"""Crops a photo to the 112 px five-point template that InsightFace's recognisers expect."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from poseface.data.face import CROP_PX, Image
from poseface.data.images import resize

Points = NDArray[np.floating]
"""Pixels, [points, 2], x then y."""

TEMPLATE: Points = np.array(
    [
        (38.2946, 51.6963),  # the eye on the image's left
        (73.5318, 51.5014),
        (56.0252, 71.7366),  # nose
        (41.5493, 92.3655),  # mouth corners
        (70.7299, 92.2041),
    ]
)
CROP_PER_BOX = 1.3


class Box(NamedTuple):
    """A tight box around a face, in pixels."""

    centre_x: float
    centre_y: float
    width: float
    height: float

    @classmethod
    def whole(cls, photo: Image) -> "Box":
        height, width = photo.shape[:2]
        return cls(width / 2, height / 2, width, height)


class Similarity(NamedTuple):
    """A rotation, a scale and a shift. With points as complex numbers, it is a straight line."""

    slope: complex
    shift: complex

    @classmethod
    def fitted(cls, source: Points, target: Points) -> "Similarity":
        """The one that takes `source` nearest to `target`, by least squares."""
        x, y = source @ (1, 1j), target @ (1, 1j)
        centred = x - x.mean()
        slope = complex(np.vdot(centred, y) / np.vdot(centred, centred))
        return cls(slope, complex(y.mean() - slope * x.mean()))

    @classmethod
    def framing(cls, box: Box, side: float, side_px: int = CROP_PX) -> "Similarity":
        """The one that fills a crop with a square of this side, around the box's centre."""
        slope, centre = side_px / side, complex(box.centre_x - 0.5, box.centre_y - 0.5)
        return cls(slope, complex(side_px - 1, side_px - 1) / 2 - slope * centre)

    @property
    def inverse(self) -> "Similarity":
        return Similarity(1 / self.slope, -self.shift / self.slope)

    @property
    def clockwise_deg(self) -> float:
        return float(np.angle(self.slope, deg=True))

    def move(self, points: Points) -> Points:
        moved = self.slope * (points @ (1, 1j)) + self.shift
        return np.stack([moved.real, moved.imag], axis=1)

    def crop(self, photo: Image, side_px: int = CROP_PX) -> Image:
        # Sampling a large photo straight down to the crop would alias, so warp larger and average.
        factor = min(int(np.ceil(1 / abs(self.slope))), 16)
        a, b = self.slope * factor, self.shift * factor + (factor - 1) / 2 * (1 + 1j)
        matrix = np.array([(a.real, -a.imag, b.real), (a.imag, a.real, b.imag)])
        size = (side_px * factor,) * 2
        warped = cv2.warpAffine(photo, matrix, size, borderMode=cv2.BORDER_REPLICATE)
        return resize(np.asarray(warped, np.uint8), side_px, side_px)


def five_of(landmarks: Points) -> Points:
    """The template's five points, from those five or from iBUG's 68."""
    if len(landmarks) == len(TEMPLATE):
        return landmarks
    return np.vstack([landmarks[36:48].reshape(2, 6, -1).mean(1), landmarks[[30, 48, 54]]])
