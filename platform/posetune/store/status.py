"""A study's progress, from its storage alone."""

import shlex
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from poseface.errors import InputError, suggest
from poseface.location import Location
from posetune.store.activity import is_running, read_activity
from posetune.store.outputs import stored_results
from posetune.store.stages import StageStore
from posetune.store.studies import StudyStore, study_names
from posetune.study.trial import Trial


def statuses(storage: Location, name: str | None) -> list[dict[str, Any]]:
    if not (names := study_names(storage)):
        raise InputError(f"There are no studies in {storage}. Give the --storage that `run` had.")
    if name is not None and name not in names:
        raise InputError(f"There is no study {name} in {storage}. {suggest(name, names)}")
    return [_status(StudyStore(storage, each)) for each in names if name in (None, each)]


def _status(records: StudyStore) -> dict[str, Any]:
    running = is_running(records.folder)  # First, or a study that ends just now has vanished.
    activity, trials = read_activity(records.folder), records.trials()
    state = "running" if running else {"running": "vanished"}.get(activity.state, activity.state)
    states = Counter(trial.state for trial in trials)
    stages = []
    for key, stage in activity.stages.items():
        record = StageStore(records.storage).latest(key)
        epoch = max(len(record.history) - 1, 0) if record else 0
        stored = bool(record and record.attempt)
        stages.append({"key": key, "stored": stored, "epoch": epoch} | stage.model_dump())
    command = ["posetune", "run", *activity.arguments, "--storage", str(records.storage)]
    return {
        "name": records.name,
        "state": state,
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
        "first_failure": next((t.error for t in trials if t.state == "failed"), None),
        "objective": records.definition().get("search.objective", "rank1"),
        "trial_list": list(map(_listed, trials)),
        "best": _chosen(records.folder) if state == "finished" else _best_so_far(trials),
        "stages": stages,
    }


def _listed(trial: Trial) -> dict[str, Any]:
    """A running trial's score is its best so far."""
    own = trial.value if trial.history else max(trial.network_curve.values(), default=None)
    return trial.model_dump(include={"number", "state", "params"}) | {
        "score": None if trial.state == "failed" else own,
        "epochs": trial.epochs + trial.network_epochs,
    }


def _chosen(study: Location) -> dict[str, Any] | None:
    """Pose studies and ablations do not choose by score alone. A gallery set has no number."""
    best = stored_results(study).get("best")
    return best and {key: best.get(key) for key in ("number", "score", "params")}


def _best_so_far(trials: Sequence[Trial]) -> dict[str, Any] | None:
    complete = [trial for trial in trials if trial.state == "complete"]
    if not (best := max(complete, key=lambda trial: trial.objective, default=None)):
        return None
    return {"number": best.number, "score": best.value, "params": best.params}
