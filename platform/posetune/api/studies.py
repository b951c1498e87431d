"""The commands on studies."""

import os
from typing import Any, NoReturn

from posetune.api.finished import FinishedStudy
from posetune.api.gc_threshold import collecting_seldom
from posetune.api.locations import DEFAULT_STORAGE, Place, lasting


def plan(study: Place, *overrides: str, storage: Place = DEFAULT_STORAGE) -> dict[str, Any]:
    """Check a study, and say what would run, where, and for roughly how long. It writes nothing.

    Your own code is tried on a few faces. A timm model's weights are not fetched.
    """
    from poseface.location import Location
    from posetune.execution.expected import expected_resources
    from posetune.execution.rehearsal import rehearse
    from posetune.report.plan.summary import summarise
    from posetune.store.studies import StudyStore
    from posetune.study.estimate import wall_seconds
    from posetune.study.planning import plan_study

    planned = plan_study(os.fspath(study), overrides)
    records = StudyStore(Location.of(storage), planned.study.settings.name)
    records.refuse_changes(planned.definition())
    rehearse(planned, timm=False)
    found = summarise(planned, records)
    trainings = sum(bool(each["epochs"]) and not each["stored"] for each in found["stages"])
    trials = found["trials"]["budget"] - found["trials"]["stored"]
    if planned.trains_whole_networks:
        trainings, trials = max(trainings, trials), 0
    found["resources"] = expected_resources(planned.study.settings.resources, trainings, trials)
    cores = found["resources"]["busy_cpus"]
    found["estimate"]["seconds"] = wall_seconds(found["estimate"]["core_seconds"], cores)
    return found


@collecting_seldom()
def run(study: Place, *overrides: str, storage: Place = DEFAULT_STORAGE) -> FinishedStudy:
    """Run or resume a study: a file, or a shipped study's name.

    Each override is `KEY=VALUE`. A study that cannot finish raises `posetune.errors.StudyError`.
    """
    from posetune.study.file import load_study

    loaded = load_study(os.fspath(study), overrides)
    from posetune.runner import run_study

    results = run_study(loaded, root := lasting(storage))
    return FinishedStudy(root / "studies" / results["name"], results)


def ui(storage: Place = DEFAULT_STORAGE, port: int = 5000) -> NoReturn:
    """Replace this process with the MLflow UI, on loopback."""
    from poseface.location import Location
    from posetune.tracking.server import serve

    serve(Location.of(storage), port)
