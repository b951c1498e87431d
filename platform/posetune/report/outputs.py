"""Writes a finished study's files."""

from typing import Any

import pyarrow as pa

from poseface.data.writing import write_parquet
from poseface.location import Location
from posetune.report.page import render_page
from posetune.report.results import FORMAT, Outcome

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


def write_outputs(folder: Location, results: dict[str, Any], outcome: Outcome) -> list[Location]:
    files = [
        folder / name for name in ("model.onnx", "trials.parquet", "report.html", "results.json")
    ]
    model, trials, report, summary = files
    model.write_bytes((outcome.export / "model.onnx").read_bytes())
    write_parquet(_trials_table(results), trials)
    report.write_bytes(render_page(results).encode())
    summary.write_json(results)
    return files


def _trials_table(results: dict[str, Any]) -> pa.Table:
    """A row a trial, and a column for each searched setting."""
    table = pa.Table.from_pylist(results["trials"], pa.schema(_TRIAL_COLUMNS))
    for key in results["space"]:
        values = [trial["params"][key] for trial in results["trials"]]
        mixed = len({isinstance(value, str) for value in values}) > 1  # Such as `auto` and 64.
        table = table.append_column(key, pa.array(map(str, values) if mixed else values))
    return table.replace_schema_metadata({"posetune.trials": str(FORMAT)})
