"""The training sets that a pose study may try."""

from dataclasses import dataclass
from math import comb
from typing import Any

from poseface.evaluation.pose_sets.candidates import Candidates
from poseface.evaluation.pose_sets.counting import Members
from posetune.study.poses.schema import SetSearchSettings

Start = tuple[Members, bool]
"""A set, and whether it is mirrored."""


@dataclass(frozen=True)
class SetSpace:
    candidates: Candidates
    settings: SetSearchSettings

    @property
    def most_free(self) -> int:
        """Poses in a set, besides the required ones."""
        room = self.settings.max_poses - len(self.candidates.required)
        return min(room, len(self.candidates.free))

    def count(self) -> int:
        candidates = self.candidates
        frontal = [n for n, pose in enumerate(candidates.poses) if pose.yaw_deg == 0]
        sizes = range(not candidates.required, self.most_free + 1)
        sets = sum(comb(len(candidates.free), size) for size in sizes)
        if self.settings.mirror == "search":  # A set with no turned pose has nothing to mirror.
            free = len(set(frontal) & set(candidates.free))
            unturned = sum(comb(free, size) for size in sizes)
            sets += sets - unturned * set(candidates.required).issubset(frontal)
        return sets + (self.most_free + len(candidates.required) < len(candidates.poses))

    def middling(self) -> str:
        own = self.candidates
        return own.text((*own.required, *own.free[: (self.most_free + 1) // 2]))

    def starts(self, plain: dict[str, Any], mirrored: dict[str, Any]) -> list[Start]:
        """The best gallery set of each size, without and with mirrors, and the paper's set."""
        starts = [
            (self.candidates.named(step["text"]), mirror)
            for mirror, sets in ((False, plain), (True, mirrored))
            for step in sets["frontier"]
        ]
        starts += [(self.candidates.papers, False)] if self.candidates.papers else []
        return sorted(starts, key=lambda start: len(start[0]))
