"""Writes a finished study's files."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import pyarrow as pa

from poseface.data.writing import write_parquet
from poseface.location import Location
from posetune.study.base_plan import BasePlan
from posetune.study.trial import Trial
from posetune.versions import versions

FORMAT = 1
_TRIAL_COLUMNS = {
    "number": pa.int64(),
    "state": pa.string(),
    "score": pa.float64(),
    "best_epoch": pa.int64(),
    "epochs": pa.int64(),
    "seconds": pa.float64(),
    "error": pa.string(),
    "mlflow_run_id": pa.string(),
}


def common_results(
    plan: BasePlan, trials: Sequence[Trial], stages: dict[str, int], run_ids: Mapping[str, str]
) -> dict[str, Any]:
    """What `results.json` has for every kind of study."""
    return {
        "format": FORMAT,
        "name": plan.study.settings.name,
        "synthetic": plan.synthetic,
        "data": [asdict(source) for source in plan.sources],
        "audit": plan.audit,
        "space": {key: {value.kind: value.values} for key, value in plan.study.space.items()},
        "settings": plan.study.flat(),
        "stages": stages,
        "versions": versions(),
        "mlflow_run_id": run_ids.get("study"),
        "trials": [_trial(trial, run_ids.get(f"trial-{trial.number}")) for trial in trials],
    }


def _trial(trial: Trial, run_id: str | None) -> dict[str, Any]:
    return {
        "number": trial.number,
        "state": trial.state,
        "params": trial.params,
        "score": trial.score["rank1"] if trial.is_scored else None,
        "best_epoch": trial.best_epoch if trial.is_scored else None,
        "epochs": trial.epochs,
        "seconds": trial.seconds,
        "error": trial.error,
        "mlflow_run_id": run_id,
    }


def write_outputs(
    folder: Location, results: dict[str, Any], page: str, export: Location
) -> list[Location]:
    files = [
        folder / name for name in ("model.onnx", "trials.parquet", "report.html", "results.json")
    ]
    model, trials, report, summary = files
    model.write_bytes((export / "model.onnx").read_bytes())
    write_parquet(_trials_table(results), trials)
    report.write_bytes(page.encode())
    summary.write_json(results)
    return files


def _trials_table(results: dict[str, Any]) -> pa.Table:
    """A row a trial, and a column for each searched setting."""
    table = pa.Table.from_pylist(results["trials"], pa.schema(_TRIAL_COLUMNS))
    for key in next((trial["params"] for trial in results["trials"]), ()):
        values = [trial["params"][key] for trial in results["trials"]]
        mixed = len({isinstance(value, str) for value in values}) > 1  # Such as `auto` and 64.
        table = table.append_column(key, pa.array(map(str, values) if mixed else values))
    return table.replace_schema_metadata({"posetune.trials": str(FORMAT)})
