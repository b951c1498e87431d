"""What `plan --json` says of a study, its split and its stages."""

from dataclasses import asdict
from math import ceil
from typing import Any

from posetune.store.stages import StageStore
from posetune.store.studies import StudyStore
from posetune.study.ablation.plan import AblationPlan
from posetune.study.estimate import core_seconds
from posetune.study.planning import AnyPlan
from posetune.study.poses.plan import PosePlan
from posetune.study.stage import with_inputs


def summarise(plan: AnyPlan, records: StudyStore) -> dict[str, Any]:
    store, split, trials = StageStore(records.storage), plan.graph.split, records.trials()
    stages, left = with_inputs(plan.known_stages()), plan.surviving(records.failures())
    numbers = {stage.key: number for number, stage in enumerate(stages)}
    missing = {stage.key for stage in store.missing(stages)}
    users = plan.users() if isinstance(plan, AblationPlan) else {}
    ended = sum(trial.state != "running" for trial in trials)
    return _of_its_kind(plan) | {
        "name": records.name,
        "folder": str(records.folder),
        "data": [asdict(source) for source in plan.sources],
        "people": {
            "test": len(split.test),
            "development": len(split.development),
            "validation": [len(fold) for fold in split.folds],
        },
        "audit": plan.audit,
        "trunks_per_trial": plan.trains_whole_networks,
        "space": {key: str(distribution) for key, distribution in plan.study.space.items()},
        "trials": {"budget": ended + left.trials_left(trials), "stored": ended},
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
        "estimate": {"core_seconds": ceil(core_seconds(left, trials, store.missing))},
    }


def _of_its_kind(plan: AnyPlan) -> dict[str, Any]:
    if isinstance(plan, PosePlan):
        poses = plan.candidates.text(plan.candidates.everything)
        return {"kind": "poses", "captures": plan.graph.protocol.captures, "poses": poses}
    if isinstance(plan, AblationPlan):
        captures = plan.arm(plan.arms[0]).graph.captures
        return {"kind": "ablation", "captures": captures} | plan.summary()
    return {"kind": "reconstruction", "captures": plan.graph.captures}
