"""Poses as a photographer would ask for them. Left and right are the person's own."""

from collections.abc import Mapping
from typing import Any

from poseface.evaluation.statistics import FEWEST_TEST_PEOPLE
from posetune.report.schema import Gallery, PoseSet

_MOST_IN_A_SENTENCE = 3


def to_photograph(found: Gallery) -> PoseSet | None:
    """The best estimate. With too few people to test it, there is none."""
    if found.tested.people < FEWEST_TEST_PEOPLE:
        return None
    return found.estimate or found.choice or found.all_poses


def instruction(pose: Mapping[str, Any]) -> str:
    yaw, pitch = pose["yaw_deg"], pose["pitch_deg"]
    turn = f"turn {abs(yaw):g}° to their {'left' if yaw > 0 else 'right'}"
    tilt = pitch and f" and look {abs(pitch):g}° {'up' if pitch > 0 else 'down'}"
    return f"{turn if yaw else 'face the camera'}{tilt or ''}"


def in_brief(chosen: PoseSet, has_list: bool) -> str:
    """For a sentence, in brackets. A long set is left to its shot list, or to its angles."""
    if chosen.size <= _MOST_IN_A_SENTENCE and chosen.poses:
        return "; ".join(map(instruction, chosen.poses))
    return "see the shot list" if has_list else chosen.text
