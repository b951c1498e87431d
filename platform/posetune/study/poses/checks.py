"""Checks pose studies against their data, and makes their arms."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from poseface.data.pose_grid import Angles
from poseface.data.splits import Split
from poseface.errors import InputError
from poseface.evaluation.lineup import require_frontal_and_turned
from poseface.evaluation.pose_sets.candidates import Candidates
from poseface.evaluation.pose_sets.enrolment import Protocol
from posetune.study.arm import Arm, check_batches
from posetune.study.conventions import find_conventions
from posetune.study.data import Data
from posetune.study.division import Division, divide
from posetune.study.graph import Graph
from posetune.study.pinning import Pins
from posetune.study.poses.arm import PoseArm
from posetune.study.poses.schema import SAME, PoseStudySettings
from posetune.study.poses.space import SetSpace
from posetune.study.study import Study


def pose_arms(
    studies: Sequence[Study[PoseStudySettings]], data: Data, pins: Pins
) -> tuple[list[Arm[Any]], Division]:
    """Of studies that differ only in their methods' settings, and so share one split."""
    settings, where = studies[0].settings, studies[0].settings.data[-1]
    searched = [key for study in studies for key in study.space]
    if searched and not settings.search.trials:
        raise InputError(f"{min(searched)} is a distribution, but search.trials is 0.")
    if (
        len({study.settings.recogniser for study in studies}) < len(studies) > 1
        and not settings.search.trials
    ):
        raise InputError(
            "With search.trials at 0 only the recognisers are compared, so each variant needs "
            "its own."
        )
    protocol = Protocol.of(data.labels, settings.poses.step_deg)
    angles = protocol.grid.angles(data.labels)
    gallery, probes = protocol.sides(data.labels)
    if not gallery.any():
        raise InputError(f"{where} has no poses: none of its faces has a yaw_deg.")
    if len(protocol.scorable(data.labels)) < 2:
        raise InputError(
            f"{where} cannot be split into a gallery and probes. Two people or more need a second "
            "capture, or a second photo at some pose."
        )
    _check_sets(settings, angles[gallery], angles[probes], where)
    enrolled = angles[gallery & angles.within(settings.poses.gallery)]
    sets = SetSpace(Candidates.of(enrolled, settings.poses, "poses."), settings.search)
    if settings.search.trials and sets.most_free < 0:
        raise InputError("poses.require has more poses than search.max_poses allows.")

    if settings.trains:
        for study in studies:
            check_batches(study)
        require_frontal_and_turned(data.labels, where)
        division = divide(data.stored, data.labels.drop_columns("role"), settings)
    elif len(settings.data) > 1:
        raise InputError("data lists tables to train on, but this study trains nothing.")
    else:
        everyone = tuple(sorted(data.labels["identity"].unique().to_pylist()))
        division = Division(Split((), everyone, ()), protocol.captures, False, ((),))
    pins = pins.with_(find_conventions(studies, data, division.split))
    graph = Graph(
        data.tables, division.split, settings.seed, pins, division.barred, protocol.captures
    )
    numbers = angles.poses()[1]
    present = angles[numbers >= 0][np.unique(numbers[numbers >= 0], return_index=True)[1]]
    arms = [PoseArm(study, graph, protocol, sets, present) for study in studies]
    arms[0].tables({})
    return [*arms], division


def _check_sets(settings: PoseStudySettings, gallery: Angles, probes: Angles, where: str) -> None:
    named = [("poses.gallery", settings.poses.gallery), ("poses.probes", settings.poses.probes)]
    if settings.search.gallery != SAME:
        named.append(("search.gallery", settings.search.gallery))
    for number, table in enumerate(settings.tables):
        named += [(f"tables.{number}.{key}", text) for key, text in table.named_sets()]
    for key, text in named:
        side, name = (probes, "probes") if key.endswith("probes") else (gallery, "gallery")
        side.require(text, key, f"the {name} of {where}")
        if not key.endswith("training") and not side.within(text).any():
            raise InputError(f"{key} has no pose.")
