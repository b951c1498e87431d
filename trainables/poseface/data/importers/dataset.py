"""What an importer is told, and what it finds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from poseface.data.alignment import Box, Points
from poseface.data.face import Role, SplitName
from poseface.data.pair_lists import Pair
from poseface.errors import InputError
from poseface.settings import Settings


class UnreadableError(InputError):
    """One photo cannot be used, though the rest can. The message is the cause alone."""


class Options(Settings):
    cropped: bool = False
    """Treat the photos as face crops that are already aligned."""
    negate_yaw: bool = False
    """Negate every yaw label. Use it if the contact sheet from `audit` shows that the sign is
    wrong."""
    negate_pitch: bool = False
    """Negate every pitch label. Use it if the contact sheet from `audit` shows that the sign is
    wrong."""
    angles: str | None = None
    """For the manifest format, the unit of its angles: degrees or radians."""
    neutral_light: int | None = None
    """For the multipie format, the number of the illumination to label as neutral. Default: 7."""
    pairs: str | None = None
    """A file that lists verification pairs. For lfw, cplfw and calfw, the default is the data set's
    own list, if it is found near the photos."""


@dataclass(frozen=True, slots=True)
class Photo:
    """A photo's labels, as `Face` describes them. Positions are the upright photo's pixels."""

    source: str
    identity: str
    yaw_deg: float | None = None
    pitch_deg: float | None = None
    roll_deg: float | None = None
    capture: str | None = None
    expression: str | None = None
    light: str | None = None
    split: SplitName | None = None
    role: Role | None = None
    box: Box | None = None
    landmarks: Points | None = None
    """The template's five, or iBUG's 68."""
    landmarks_align: bool = True
    """False where only some of a set's photos have landmarks, so that all are cropped alike."""
    shape_parameters: NDArray[np.floating] | None = None
    expression_parameters: NDArray[np.floating] | None = None


@dataclass(frozen=True)
class DataSet:
    photos: Sequence[Photo]
    load: Callable[[Photo], tuple[Photo, bytes]]
    """A photo with any labels that take a read of their own, and its file. Threads call it."""
    name: str | None = None
    """Of a published set, whose numbers for people mean nothing in another."""
    pairs: Sequence[Pair] = ()
    cropped: bool = False
    """Whether the photos are aligned crops already, unless they are too large for that."""
    left_out: Sequence[str] = ()
    """Files that have no place in the layout, each with the reason."""
