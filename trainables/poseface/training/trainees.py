"""Which faces train. This module loads no torch, so planning stays quick."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from poseface.data.pose_grid import Grid
from poseface.data.pose_text import PoseText, contains
from poseface.data.poses import degrees_of
from poseface.data.selection import is_among, is_of_another, is_view
from poseface.settings import Settings


class Trainees(Settings):
    sources: Literal["all", "others", "target", "others_then_target"] = "all"
    """Which tables in `data` to train on, in both stages: `all`, only the `target` (the last
    table), or only the `others`. `others_then_target` pre-trains on the other tables, and then
    fine-tunes on the target with a new classifier."""
    poses: PoseText = "all"
    """Only photos in this pose set are used for training, in both stages. Synthetic views are not
    filtered by it."""

    @property
    def title(self) -> str:
        return ""

    def rows(self, labels: pa.Table, validation: Sequence[str]) -> NDArray[np.bool_]:
        """The photos, and the synthetic views of the people in them."""
        photos = ~is_among(labels, validation) & ~is_view(labels) & self._at_poses(labels)
        if self.sources != "all":
            photos &= is_of_another(labels) == (self.sources == "others")
        people = labels["identity"].filter(photos).unique().to_pylist()
        return photos | (is_view(labels) & is_among(labels, people))

    def mirrored(self, labels: pa.Table) -> NDArray[np.bool_]:
        """The rows whose mirror image is a training face of its own."""
        return np.zeros(len(labels), bool)

    def _at_poses(self, labels: pa.Table) -> NDArray[np.bool_]:
        return contains(self.poses, *(degrees_of(labels, a) for a in ("yaw_deg", "pitch_deg")))


class PoseSet(Trainees):
    """The faces at some poses of a grid: §3.1 of Ung et al."""

    grid: Grid
    mirror: bool
    """Whether each turned face's mirror image trains too, standing in for the opposite side."""

    @property
    def title(self) -> str:
        return f" on {self.poses}" + " with mirrors" * self.mirror

    def mirrored(self, labels: pa.Table) -> NDArray[np.bool_]:
        return np.asarray((self.grid.angles(labels).yaw_deg != 0) & self.mirror)

    def _at_poses(self, labels: pa.Table) -> NDArray[np.bool_]:
        return self.grid.angles(labels).within(self.poses)
