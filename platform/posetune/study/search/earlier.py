"""The best trials of another study, as points to start from."""

from collections.abc import Mapping, Sequence
from typing import Any

from poseface.errors import InputError
from posetune.study.data import is_same_table
from posetune.study.plan import Plan
from posetune.study.space import Params
from posetune.study.trial import Trial


def best_points(plan: Plan, results: Mapping[str, Any], trials: Sequence[Trial]) -> list[Params]:
    """Each has those of its settings that this study searches, and that lie in its ranges."""
    name, space = results["name"], plan.study.space
    if "validation" not in results:
        raise InputError(f"search.start_from needs a plain search, which {name} is not.")
    theirs = {person for fold in results["validation"]["folds"] for person in fold}
    if is_same_table(results["data"][-1], plan.sources[-1]) and (
        seen := theirs.intersection(plan.graph.split.test)
    ):
        raise InputError(
            f"{name} chose its trials on {len(seen)} of this study's test people, so starting from "
            "it would bias the test. Give this study the same seed and split."
        )
    ranked = sorted((t for t in trials if t.state == "complete"), key=lambda t: -t.objective)
    fitting = ({k: v for k, v in t.params.items() if k in space and v in space[k]} for t in ranked)
    if not (points := [own for own in fitting if own]):
        raise InputError(f"No complete trial of {name} has a setting in this study's space.")
    return points[: max(plan.study.settings.search.random_trials - 1, 1)]
