"""What `plan --json` says of a study, its split and its stages."""

from collections import defaultdict
from dataclasses import asdict
from math import ceil
from typing import Any

from posetune.report.plan.power import power
from posetune.store.budget import Budget
from posetune.store.stages import StageStore
from posetune.store.studies import StudyStore
from posetune.study.estimate import CORE, GPU, Rates, work_seconds
from posetune.study.plan import ArmName, Plan
from posetune.study.poses.arm import PoseArm
from posetune.study.stage import with_inputs


def summarise(plan: Plan, records: StudyStore) -> dict[str, Any]:
    store, split, trials = StageStore(records.storage), plan.graph.split, records.trials()
    stages, left = with_inputs(plan.known_stages()), plan.surviving(records.failures())
    numbers = {stage.key: number for number, stage in enumerate(stages)}
    missing = {stage.key for stage in store.missing(stages)}
    users = _users(plan) if plan.ablation else {}
    ended = sum(trial.state != "running" for trial in trials)

    def seconds(rates: Rates) -> int:
        """An outer fold is taken to cost what the study's own does."""
        return ceil(work_seconds(left, trials, store.missing, rates) * (1 + len(plan.outer)))

    return (
        _of_its_kind(plan, users)
        | power(plan)
        | {
            "name": records.name,
            "folder": str(records.folder),
            "data": [asdict(source) for source in plan.sources],
            "people": {
                "test": len(split.test),
                "development": len(split.development),
                "validation": [len(fold) for fold in split.folds],
                "outer_folds": len(plan.outer) + bool(plan.outer),
            },
            "audit": plan.audit,
            "trunks_per_trial": plan.trains_whole_networks,
            "space": {key: str(distribution) for key, distribution in plan.study.space.items()},
            "trials": {
                "budget": ended + Budget(plan, records).trials_left(left, trials),
                "stored": ended,
            },
            "stages": [
                {
                    "key": stage.key,
                    "title": stage.title,
                    "epochs": stage.epochs,
                    "stored": stage.key not in missing,
                    "after": sorted({numbers[each.key] for each in stage.inputs}),
                }
                | ({"arms": users[stage.key]} if users else {})
                for stage in stages
            ],
            "estimate": {"core_seconds": seconds(CORE), "gpu_seconds": seconds(GPU)},
        }
    )


def _users(plan: Plan) -> dict[str, list[ArmName]]:
    """The arms that need each stage."""
    users = defaultdict(list)
    for arm in plan.arms:
        for stage in with_inputs(arm.known_stages()):
            users[stage.key].append(arm.name)
    return dict(users)


def _of_its_kind(plan: Plan, users: dict[str, list[ArmName]]) -> dict[str, Any]:
    found: dict[str, Any] = {"kind": plan.common.KIND, "captures": plan.graph.captures}
    if isinstance(plan.common, PoseArm):
        candidates = plan.common.sets.candidates
        found["poses"] = candidates.text(candidates.everything)
    if not (ablation := plan.ablation):
        return found
    first = ablation.settings.FIRST.SECTION
    trunks = [stage for stage in with_inputs(plan.before_search()) if stage.kind == first]
    folds = sum(bool(stage.arguments["validation"]) for stage in trunks)
    unshared = sum(len(users[stage.key]) for stage in trunks)
    return found | {
        "kind": "ablation",
        "variants": {name: ablation.changes(name) for name in plan.variants},
        "seeds": ablation.seeds,
        "baseline": ablation.baseline,
        "trunks": {"shared": len(trunks) - folds, "folds": folds, "unshared": unshared},
    }
