"""The commands on studies."""

import os
from dataclasses import asdict
from typing import Any, NoReturn

from posetune.api.finished import FinishedStudy
from posetune.api.places import DEFAULT_STORAGE, Place, lasting, study_folder


def plan(study: Place, *overrides: str, storage: Place = DEFAULT_STORAGE) -> dict[str, Any]:
    """Check a study as `run` would, and say what it would do. Nothing is trained or written."""
    from poseface.location import Location
    from posetune.execution.connection import connect
    from posetune.store.stages import StageStore
    from posetune.store.studies import StudyStore
    from posetune.study.ablation.plan import AblationPlan
    from posetune.study.planning import plan_study
    from posetune.study.poses.plan import PosePlan
    from posetune.study.resources import Resources
    from posetune.study.stage import with_inputs

    planned = plan_study(os.fspath(study), overrides)
    settings, split = planned.study.settings, planned.graph.split
    records = StudyStore(Location.of(storage), settings.name)
    records.refuse_changes(planned.definition())
    planned.check_networks()
    if settings.resources != Resources(concurrency=settings.resources.concurrency):
        with connect(settings.resources):  # The defaults fit anywhere; a request may not.
            pass
    stages = planned.before_search()
    if isinstance(planned, PosePlan):
        stages += [] if planned.study.space else planned.tables({})
        own: dict[str, Any] = {"kind": "poses", "captures": planned.graph.protocol.captures}
        own |= {"poses": planned.candidates.text(planned.candidates.everything)}
    elif isinstance(planned, AblationPlan):
        own = {"kind": "ablation", "captures": planned.arm(planned.arms[0]).graph.captures}
        own |= planned.summary()
    else:
        own = {"kind": "reconstruction", "captures": planned.graph.captures}
    stages = with_inputs(stages)
    numbers = {stage.key: number for number, stage in enumerate(stages)}
    missing = {stage.key for stage in StageStore(records.storage).missing(stages)}
    users = planned.users() if isinstance(planned, AblationPlan) else {}
    return own | {
        "name": settings.name,
        "folder": str(records.folder),
        "data": [asdict(source) for source in planned.sources],
        "people": {
            "test": len(split.test),
            "development": len(split.development),
            "validation": [len(fold) for fold in split.folds],
        },
        "audit": planned.audit,
        "trunks_per_trial": planned.trains_whole_networks,
        "space": {key: str(distribution) for key, distribution in planned.study.space.items()},
        "trials": {
            "budget": planned.trials,
            "stored": sum(trial.state != "running" for trial in records.trials()),
        },
        "stages": [
            {
                "key": stage.key,
                "title": stage.title,
                "stored": stage.key not in missing,
                "after": sorted({numbers[each.key] for each in stage.inputs}),
            }
            | ({"arms": users[stage.key]} if users else {})
            for stage in stages
        ],
    }


def run(study: Place, *overrides: str, storage: Place = DEFAULT_STORAGE) -> FinishedStudy:
    """Run or resume a study: a file, or a shipped study's name.

    Each override is `KEY=VALUE`. A study that cannot finish raises `posetune.errors.StudyError`.
    """
    from posetune.study.planning import plan_study

    planned = plan_study(os.fspath(study), overrides)
    from posetune.runner import run_study

    results = run_study(planned, root := lasting(storage))
    return FinishedStudy(root / "studies" / results["name"], results)


def compare(
    *studies: Place,
    storage: Place = DEFAULT_STORAGE,
    baseline: str | None = None,
    paired: bool = True,
) -> dict[str, Any]:
    """Finished studies, by name or by folder, against the first or against `baseline`."""
    from posetune.report.ablation.studies import side_by_side

    return side_by_side([study_folder(study, storage) for study in studies], baseline, paired)


def ui(storage: Place = DEFAULT_STORAGE, port: int = 5000) -> NoReturn:
    """Replace this process with the MLflow UI, on loopback."""
    from poseface.location import Location
    from posetune.tracking.server import serve

    serve(Location.of(storage), port)
