"""Reads and writes `results.json`."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from poseface.errors import InputError
from poseface.location import Location
from posetune.study.plan import Plan
from posetune.study.trial import Trial
from posetune.versions import versions

FORMAT = 1
RESULTS, REPORT, MODEL = "results.json", "report.html", "model.onnx"


def common_results(
    plan: Plan, trials: Sequence[Trial], run_ids: Mapping[str, str]
) -> dict[str, Any]:
    """What `results.json` has for every kind of study. A run knows better `versions`."""
    return {
        "format": FORMAT,
        "name": plan.study.settings.name,
        "synthetic": plan.synthetic,
        "data": [asdict(source) for source in plan.sources],
        "audit": without_sources(plan.audit),
        "recognisers": [
            {"file": file} | used.model_dump()
            for (file, _), used in plan.graph.pins.conventions.items()
        ],
        "space": plan.study.written_space(),
        "settings": plan.study.flat(),
        "versions": versions(),
        "mlflow_run_id": run_ids.get("study"),
        "trials": [trial_row(trial, run_ids.get(f"trial-{trial.number}")) for trial in trials],
    }


def without_sources(audit: Mapping[str, Any]) -> dict[str, Any]:
    """Each leak's photos are named by their rows, and not by their paths."""
    leaks = [
        leak | {side: leak[side] | {"source": None} for side in ("held_out", "offender")}
        for leak in audit["leaks_dropped"]
    ]
    return {**audit, "leaks_dropped": leaks}


def trial_row(trial: Trial, run_id: str | None) -> dict[str, Any]:
    return {
        "number": trial.number,
        "state": trial.state,
        "params": trial.params,
        "score": trial.value if trial.is_scored else None,
        "best_epoch": trial.best_epoch if trial.is_scored else None,
        "epochs": trial.epochs,
        "network_epochs": trial.network_epochs,
        "cost": trial.cost,
        "seconds": trial.seconds,
        "error": trial.error,
        "mlflow_run_id": run_id,
    }


def results_file(results: Mapping[str, Any]) -> dict[str, bytes]:
    return {RESULTS: f"{json.dumps(results, indent=1, allow_nan=False)}\n".encode()}


def read_results(folder: Location) -> dict[str, Any]:
    try:
        results: dict[str, Any] = (folder / "results.json").read_json()
    except FileNotFoundError, NotADirectoryError:
        raise InputError(f"{folder} is not a finished study: it has no results.json.") from None
    except ValueError:
        raise InputError(f"{folder}/results.json is damaged. Run the study again.") from None
    version = results.get("format") if isinstance(results, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise InputError(f"{folder} has format {version}, from a newer posetune.")
    if version != FORMAT or not results.keys() >= {"name", "conclusion", "settings", "trials"}:
        raise InputError(f"{folder} is not a finished study: its results.json is not posetune's.")
    return results
