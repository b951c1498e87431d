"""Rank-1 pose by pose, for heat maps. A cell with no probes is absent."""

from typing import Any

from poseface.evaluation.pose_sets.candidates import Candidates
from poseface.evaluation.pose_sets.counting import Keys, Members, hits_of
from poseface.evaluation.pose_sets.gallery import Faces, unbinned


def pose_maps(
    keys: Keys, candidates: Candidates, probes: Faces, enrolled: int, chosen: Members | None
) -> dict[str, Any]:
    everyone = unbinned(probes.person, enrolled)

    def by_probe_pose(members: Members, by_yaw: bool = False) -> list[dict[str, Any]]:
        hits, (poses, number) = hits_of(keys, members), probes.angles.poses(by_yaw)
        cells = ((pose, number == n) for n, pose in enumerate(poses))
        return [
            {**pose._asdict(), **unbinned(probes.person[rows], enrolled).accuracy(hits[rows])}
            for pose, rows in sorted(cells, key=lambda cell: cell[0])
        ]

    def at(yaw_deg: float) -> Members:
        return tuple(n for n, pose in enumerate(candidates.poses) if pose.yaw_deg == yaw_deg)

    sets = {"choice": chosen, "paper": candidates.papers, "all_poses": candidates.everything}
    return {
        "one_gallery_pose": [
            {**pose._asdict(), **everyone.accuracy(hits_of(keys, [n]))}
            for n, pose in enumerate(candidates.poses)
        ],
        "by_probe_pose": {name: by_probe_pose(own) for name, own in sets.items() if own},
        "probe_by_gallery_yaw": [
            {"gallery_yaw_deg": yaw_deg} | cell
            for yaw_deg in sorted({pose.yaw_deg for pose in candidates.poses})
            for cell in by_probe_pose(at(yaw_deg), by_yaw=True)
        ],
    }
