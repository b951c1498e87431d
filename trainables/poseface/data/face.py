"""One row of a face table, and the conventions that its labels follow.

Angles are degrees. Positive yaw turns the nose to the image's right, positive pitch looks up and
positive roll turns the face clockwise in the image. Positions are fractions of the crop's width,
from its top left corner, so they hold at any resolution.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]
"""RGB, [height, width, 3]."""

SplitName = Literal["train", "validation", "test"]
Role = Literal["gallery", "probe"]

CROP_PX = 112
"""The side of the square crops that posetune writes."""


@dataclass(frozen=True)
class Face:
    """A cropped face and its labels. `None` means unknown."""

    identity: str
    image: Image
    yaw_deg: float | None = None
    pitch_deg: float | None = None
    roll_deg: float | None = None
    translation: tuple[float, float, float] | None = None
    """T of equation 1: where the model's origin falls in the crop."""
    scale: float | None = None
    """s of equation 1: crop widths to one unit of the model."""
    landmarks: NDArray[np.floating] | None = None
    """[68, 2], x then y, in iBUG order."""
    capture: str | None = None
    """Shared by the photos of one person that were taken together."""
    expression: str | None = None
    light: str | None = None
    split: SplitName | None = None
    """As the data set's publisher drew it."""
    dataset: str | None = None
    """The published set that the face is from."""
    source: str | None = None
    """The photo's path within its data set."""
    alignment: str | None = None
    """What placed the crop: `landmarks`, `detector`, `box`, `centre`, `cropped` or `rendered`."""
    detector_missed: bool | None = None
    """`None` where no detector was asked."""
    synthetic: bool = False
    five_points: NDArray[np.floating] | None = None
    """[5, 2]: the eyes, nose and mouth corners, as the detector or the data set found them."""
    pose_estimated: bool | None = None
    """True where the yaw comes from a fit to the face's points, and not from the data set."""
    shape_model: str | None = None
    """The name of the morphable model that the next two are for. `None` is the publisher's own."""
    shape_parameters: NDArray[np.floating] | None = None
    """α_id of equation 1, as `expression_parameters` are α_exp."""
    expression_parameters: NDArray[np.floating] | None = None
    photo_fingerprint: bytes | None = None
    """Of the whole photo that `image` was cut from."""
    file: bytes | None = None
    """`image` as it was published, to be stored in place of a new PNG."""
    role: Role | None = None
    """Whether the table enrols this face or looks for it, whatever its yaw."""
