"""The sections of a report, in their order."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from posetune.report.blocks import Block
from posetune.report.schema import Results
from posetune.report.sections import accuracy, data, pose_sets, search, variants


def blocks_of(results: Results, pictures: Mapping[str, Any] | None = None) -> list[Block]:
    sections = (
        variants.ranking,
        variants.definitions,
        variants.other_protocols,
        partial(variants.inspection, pictures=pictures),
        pose_sets.shot_list,
        pose_sets.frontier,
        pose_sets.firmness,
        pose_sets.equal_photos,
        pose_sets.pose_by_pose,
        search.training_sets,
        accuracy.outer_folds,
        accuracy.by_yaw,
        accuracy.other_protocols,
        accuracy.choice_of_model,
        search.trials,
        search.importance,
        pose_sets.experiments,
        data.data_and_settings,
    )
    return [block for section in sections for block in section(results)]
