"""The commands on studies."""

import os
from dataclasses import asdict
from typing import Any, NoReturn

from posetune.api.places import DEFAULT_STORAGE, Place, lasting


def plan(study: Place, *overrides: str, storage: Place = DEFAULT_STORAGE) -> dict[str, Any]:
    """Check a study as `run` would, and say what it would do. Nothing is trained or written."""
    from poseface.location import Location
    from posetune.execution.connection import connect
    from posetune.store.stages import StageStore
    from posetune.store.studies import StudyStore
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
        own = {"kind": "poses", "captures": planned.graph.protocol.captures}
        own |= {"poses": planned.candidates.text(planned.candidates.everything)}
    else:
        own = {"kind": "reconstruction", "captures": planned.graph.captures}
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
                "stored": StageStore(records.storage).has(stage),
            }
            for stage in with_inputs(stages)
        ],
    }


def run(study: Place, *overrides: str, storage: Place = DEFAULT_STORAGE) -> dict[str, Any]:
    """Run or resume a study: a file, or a shipped study's name. Gives its `results.json`.

    Each override is `KEY=VALUE`. A study that cannot finish raises `posetune.errors.StudyError`.
    """
    from posetune.study.planning import plan_study

    planned = plan_study(os.fspath(study), overrides)
    from posetune.runner import run_study

    return run_study(planned, lasting(storage))


def ui(storage: Place = DEFAULT_STORAGE, port: int = 5000) -> NoReturn:
    """Replace this process with the MLflow UI, on loopback."""
    from poseface.location import Location
    from posetune.tracking.server import serve

    serve(Location.of(storage), port)
