"""A study's progress, from its storage alone."""

import shlex
from collections import Counter
from datetime import UTC, datetime
from typing import Any

from poseface.errors import InputError, suggest
from poseface.location import Location
from posetune.store.activity import read_activity
from posetune.store.stages import StageStore
from posetune.store.studies import StudyStore


def study_names(storage: Location) -> list[str]:
    return [s.name for s in (storage / "studies").children() if (s / "study.json").exists()]


def statuses(storage: Location, name: str | None) -> list[dict[str, Any]]:
    if not (names := study_names(storage)):
        raise InputError(f"There are no studies in {storage}. Give the --storage that `run` had.")
    if name is not None and name not in names:
        raise InputError(f"There is no study {name} in {storage}. {suggest(name, names)}")
    return [_status(StudyStore(storage, each)) for each in names if name in (None, each)]


def _status(records: StudyStore) -> dict[str, Any]:
    activity, trials = read_activity(records.folder), records.trials()
    states = Counter(trial.state for trial in trials)
    complete = [trial for trial in trials if trial.state == "complete"]
    best = max(complete, key=lambda trial: trial.objective, default=None)
    stages = []
    for key, stage in activity.stages.items():
        record = StageStore(records.storage).latest(key)
        epoch = max(len(record.history) - 1, 0) if record else 0
        stored = bool(record and record.attempt)
        stages.append({"key": key, "stored": stored, "epoch": epoch} | stage.model_dump())
    command = ["posetune", "run", *activity.arguments, "--storage", str(records.storage)]
    return {
        "name": records.name,
        "state": "vanished" if activity.has_vanished else activity.state,
        "error": activity.error,
        "last_heard": datetime.fromtimestamp(activity.heartbeat, UTC).isoformat(" ", "seconds"),
        "folder": str(records.folder),
        "host": activity.host,
        "working_folder": activity.working_folder,
        "command": shlex.join(command) if activity.arguments else None,
        "diverged": list(records.failures().values()),
        "synthetic": activity.synthetic,
        "trials": {"budget": max(activity.trials, len(trials))}
        | {state: states[state] for state in ("complete", "pruned", "failed")},
        "first_failure": next((trial.error for trial in trials if trial.error), None),
        "best": best
        and {"number": best.number, "score": best.score["rank1"], "params": best.params},
        "stages": stages,
    }
