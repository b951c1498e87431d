"""The commands on studies."""

import os
from typing import Any, NoReturn

from poseface.errors import InputError
from posetune.api.finished import FinishedStudy
from posetune.api.gc_threshold import collecting_seldom
from posetune.api.locations import DEFAULT_STORAGE, Place, lasting, records_of


def plan(study: Place, *overrides: str, storage: Place = DEFAULT_STORAGE) -> dict[str, Any]:
    """Check a study, and say what would run, where, and for roughly how long. It writes nothing.

    Your own code is tried on a few faces. A timm model's weights are not fetched.
    """
    from poseface.location import Location
    from posetune.execution.expected import described, expected_cluster
    from posetune.execution.rehearsal import rehearse
    from posetune.report.plan.summary import summarise
    from posetune.store.budget import Budget
    from posetune.store.stages import StageStore
    from posetune.store.studies import StudyStore
    from posetune.study.estimate import CORE, GPU, wall_seconds, work_seconds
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
    cluster, knows_gpus = expected_cluster(planned, records)
    found["resources"] = machines = described(cluster, knows_gpus, trainings, trials)
    estimate, left = found["estimate"], Budget(planned, records).seconds_left()
    for key, work, rates, devices in (
        ("seconds", "core_seconds", CORE, machines["busy_cpus"]),
        ("seconds_on_gpus", "gpu_seconds", GPU, machines["gpus"] or 1),
    ):
        estimate[key] = wall_seconds(estimate[work], devices)
        if left is not None:
            stages = work_seconds(planned, None, StageStore(records.storage).missing, rates)
            estimate[key] = min(
                estimate[key], wall_seconds(stages + max(left, 0) * devices, devices)
            )
    estimate |= cluster.peaks(trainings, trials)
    return found


@collecting_seldom()
def run(study: Place, *overrides: str, storage: Place = DEFAULT_STORAGE) -> FinishedStudy:
    """Run or resume a study, given as a study file or as the name of a built-in study.

    Each override is `KEY=VALUE`. A study that cannot finish raises `posetune.errors.StudyError`.
    """
    from posetune.study.file import load_study

    loaded = load_study(os.fspath(study), overrides)
    from posetune.runner import run_study

    results = run_study(loaded, root := lasting(storage))
    return FinishedStudy(root / "studies" / results["name"], results)


@collecting_seldom()
def finish(name: str, *, storage: Place = DEFAULT_STORAGE) -> FinishedStudy | None:
    """End a study's search with the trials that it has, and go on to its test and its report.

    If the study is running, it is asked to do that itself, and this returns `None` at once.

    name: The name of the study whose search should end.
    """
    from posetune.runner import run_study
    from posetune.runner.saved import saved_study_of
    from posetune.store.activity import is_running
    from posetune.store.budget import end_search
    from posetune.study.ablation.schema import Ablation

    if isinstance(study := saved_study_of(records := records_of(name, storage)), Ablation):
        raise InputError(
            f"{name} is an ablation, whose variants must all have the same trials. To end it "
            "sooner, run it again with fewer ablation.seeds."
        )
    end_search(records)
    if is_running(records.folder):
        return None
    return FinishedStudy(records.folder, run_study(study, records.storage))


def ui(storage: Place = DEFAULT_STORAGE, port: int = 5000) -> NoReturn:
    """Replace this process with the MLflow UI, on loopback."""
    from poseface.location import Location
    from posetune.tracking.ui import serve

    serve(Location.of(storage), port)
