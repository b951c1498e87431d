"""Which faces train a trunk and its heads. This module loads no torch, so planning stays quick."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from poseface.data.pose_text import PoseText, contains
from poseface.data.poses import degrees_of
from poseface.data.selection import is_among, is_of_another, is_view
from poseface.settings import Settings


class Trainees(Settings):
    sources: Literal["all", "others", "target", "others_then_target"] = "all"
    """The tables that train, in both stages. `others_then_target` fine-tunes, on the target and
    under a new classifier, what the others made."""
    poses: PoseText = "all"
    """The pose set of the photos that train, in both stages. Synthetic views are not filtered."""

    def rows(self, labels: pa.Table, validation: Sequence[str]) -> NDArray[np.bool_]:
        """The photos, and the synthetic views of the people in them."""
        photos = ~is_among(labels, validation) & ~is_view(labels)
        photos &= contains(self.poses, *(degrees_of(labels, a) for a in ("yaw_deg", "pitch_deg")))
        if self.sources != "all":
            photos &= is_of_another(labels) == (self.sources == "others")
        people = labels["identity"].filter(photos).unique().to_pylist()
        return photos | (is_view(labels) & is_among(labels, people))
