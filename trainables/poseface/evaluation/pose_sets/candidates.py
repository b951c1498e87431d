"""The poses that a set may have, and what each costs. From labels alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from poseface.data.pose_grid import Angles
from poseface.data.pose_text import Pose, describe
from poseface.errors import InputError
from poseface.evaluation.pose_sets.counting import MOST_POSES, Members
from poseface.evaluation.pose_sets.gallery import Numbers
from poseface.evaluation.pose_sets.settings import PoseSettings, priced

_PAPERS_YAWS_DEG = (-45, 0, 45)


@dataclass(frozen=True)
class Candidates:
    poses: list[Pose]
    """Most frontal first."""
    tenths: Numbers
    """Each one's cost."""
    required: Members
    free: Members
    """Neither required nor forbidden."""
    max_size: int

    @classmethod
    def of(cls, gallery: Angles, settings: PoseSettings, prefix: str) -> Self:
        """`gallery` is within `settings.gallery`. Errors put `prefix` before a setting's name."""
        poses, pose = gallery.poses(settings.by == "yaw")
        if not poses:
            raise InputError("No gallery face has a yaw_deg, so there are no poses to choose from.")
        if len(poses) > MOST_POSES:
            raise InputError(
                f"The gallery has {len(poses)} poses, and the limit is {MOST_POSES}. Merge the "
                "pitches of each yaw, round the angles to a larger step, or name fewer poses."
            )

        def named(text: str, key: str) -> list[int]:
            gallery.require(text, prefix + key, "the gallery")
            return [int(n) for n in np.unique(pose[gallery.within(text) & (pose >= 0)])]

        required, forbidden = named(settings.require, "require"), named(settings.forbid, "forbid")
        if both := set(required) & set(forbidden):
            raise InputError(f"{describe(poses[n] for n in both)} is both required and forbidden.")
        if len(forbidden) == len(poses):
            raise InputError(f"{prefix}forbid leaves no pose to choose.")
        max_size = len(poses) if settings.max_size == "all" else settings.max_size
        if max_size < len(required):
            raise InputError(f"{len(required)} poses are required, but a set may have {max_size}.")
        tenths = np.full(len(poses), 10)
        for text, cost in map(priced, settings.costs):
            tenths[named(text, "costs")] = cost
        free = tuple(n for n in range(len(poses)) if n not in required and n not in forbidden)
        return cls(poses, tenths, tuple(required), free, max_size)

    @property
    def everything(self) -> Members:
        """What a set is measured against, which has the forbidden poses too."""
        return tuple(range(len(self.poses)))

    @property
    def papers(self) -> Members | None:
        """Ung et al.'s three yaws, looking level, if the gallery has them."""
        found = tuple(
            n for n, p in enumerate(self.poses) if p.yaw_deg in _PAPERS_YAWS_DEG and not p.pitch_deg
        )
        return found if len(found) == len(_PAPERS_YAWS_DEG) else None

    def named(self, text: str) -> Members:
        """The opposite of `text`."""
        return tuple(np.flatnonzero(Angles(*np.array(self.poses, float).T).within(text)).tolist())

    def text(self, members: Iterable[int]) -> str:
        return describe(self.poses[n] for n in members)

    def described(self, members: Members) -> dict[str, object]:
        return {
            "size": len(members),
            "cost": int(self.tenths[list(members)].sum()) / 10,
            "poses": [pose._asdict() for pose in sorted(self.poses[n] for n in members)],
            "text": self.text(members),
        }
