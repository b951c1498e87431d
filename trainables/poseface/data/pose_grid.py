"""Gives every labelled face exactly one pose.

A camera rig has a few nominal angles, and each is a pose. Continuous angles are rounded to a step.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from poseface.data.pose_text import Degrees, Pose, contains, describe, listed, parse
from poseface.data.poses import degrees_of
from poseface.errors import InputError
from poseface.settings import Settings

_MOST_NOMINAL_ANGLES = 37
"""Every 5° from profile to profile."""
_LEAST_NOMINAL_GAP_DEG = 2


@dataclass(frozen=True)
class Angles:
    """Of some faces, on a grid."""

    yaw_deg: Degrees
    pitch_deg: Degrees

    def __getitem__(self, rows: NDArray[np.bool_ | np.intp]) -> "Angles":
        return Angles(self.yaw_deg[rows], self.pitch_deg[rows])

    def within(self, pose_set: str) -> NDArray[np.bool_]:
        return contains(pose_set, self.yaw_deg, self.pitch_deg)

    def poses(self, by_yaw: bool = False) -> tuple[list[Pose], NDArray[np.intp]]:
        """The poses present, most frontal first, and each face's number in them, or -1."""
        by_yaw = by_yaw or bool(np.isnan(self.pitch_deg).all())
        points = self.yaw_deg + (0 if by_yaw else 1j * self.pitch_deg)
        known = ~np.isnan(points)
        present, places = np.unique(points[known], return_inverse=True)
        order = np.argsort(np.abs(present), kind="stable")
        numbers = np.full(len(points), -1)
        numbers[known] = np.argsort(order)[places]
        return [Pose(p.real, None if by_yaw else p.imag) for p in present[order].tolist()], numbers

    def require(self, pose_set: str, key: str, where: str) -> None:
        """Refuse a set that names an angle, a range or a pairing of them which no face has."""
        for part in parse(pose_set):
            for yaw in part.get("yaw", [None]):
                for pitch in part.get("pitch", [None]):
                    named = (("yaw", yaw), ("pitch", pitch))
                    wanted = " ".join(f"{angle} {span.text}" for angle, span in named if span)
                    if wanted and not self.within(wanted).any():
                        raise InputError(
                            f"{key} names {wanted}, which is not in {where}. {self._present()}"
                        )

    def _present(self) -> str:
        if not (poses := self.poses()[0]):
            return "No face there has a yaw."
        yaws = sorted({pose.yaw_deg for pose in poses})
        pitches = sorted({pose.pitch_deg for pose in poses if pose.pitch_deg is not None})
        if len(poses) == len(yaws) * len(pitches):
            return f"The poses there are: yaw {listed(yaws)} pitch {listed(pitches)}."
        return f"The poses there are: {describe(poses)}."


class Grid(Settings):
    yaws_deg: tuple[float, ...]
    pitches_deg: tuple[float, ...]
    step_deg: float

    @classmethod
    def of(cls, labels: pa.Table, step_deg: float) -> Self:
        yaws, pitches = (_axis(degrees_of(labels, a), step_deg) for a in ("yaw_deg", "pitch_deg"))
        return cls(yaws_deg=yaws, pitches_deg=pitches, step_deg=step_deg)

    def angles(self, labels: pa.Table) -> Angles:
        """The nearest on the grid. One that is over half a step from any is unknown."""
        return Angles(
            self._nearest(degrees_of(labels, "yaw_deg"), self.yaws_deg),
            self._nearest(degrees_of(labels, "pitch_deg"), self.pitches_deg),
        )

    def _nearest(self, degrees: Degrees, axis: Sequence[float]) -> Degrees:
        values, places = np.unique(degrees, return_inverse=True)
        # The first of equals wins: an angle half way between two goes to the more frontal.
        choices = np.array([*sorted(axis, key=abs), np.nan])
        gaps = np.nan_to_num(np.abs(values[:, None] - choices), nan=self.step_deg / 2 + 1e-6)
        return np.where(np.isnan(values), np.nan, choices[gaps.argmin(1)])[places]


def _axis(degrees: Degrees, step_deg: float) -> tuple[float, ...]:
    values = np.unique(degrees[~np.isnan(degrees)])
    if len(values) > _MOST_NOMINAL_ANGLES or (np.diff(values) < _LEAST_NOMINAL_GAP_DEG).any():
        reach = np.ceil(np.abs(values).max() / step_deg)
        values = (np.arange(-reach, reach + 1) * step_deg).round(2)
    # Adding zero turns -0.0 into 0.0.
    return tuple((values + 0.0).tolist())
