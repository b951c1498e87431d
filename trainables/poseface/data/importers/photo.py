"""What an importer finds."""

from dataclasses import dataclass

from poseface.data.alignment import Box
from poseface.location import Location


@dataclass(frozen=True)
class Photo:
    """An uncropped photo and its labels, with angles already in our convention."""

    file: Location
    identity: str
    yaw_deg: float
    pitch_deg: float
    capture: str
    expression: str | None = None
    box: Box | None = None
