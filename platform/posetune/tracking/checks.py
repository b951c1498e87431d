"""Tries the tracking server as a study would use it."""

import os
from collections.abc import Iterator

from poseface.location import Location
from posetune.diagnosis import Finding, finding
from posetune.errors import describe
from posetune.tracking.server import ENVIRONMENT, default_uri, tracking_uri, without_password

_EXPERIMENT = "posetune check"


def check_tracking(storage: Location) -> Iterator[Finding]:
    """A storage's own database is a file in it, which needs no check of its own."""
    if (uri := tracking_uri(storage)) is None:
        fault = "S3 cannot hold MLflow's database, so nothing would be tracked."
        yield finding("MLflow", fault, "Set MLFLOW_TRACKING_URI where the driver runs.")
    elif uri != default_uri(storage):
        fix = "Check MLFLOW_TRACKING_URI, its login, and that the server can write its artefacts."
        yield finding("MLflow", _fault_of(uri), fix)


def _fault_of(uri: str) -> str | None:
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    from mlflow import MlflowClient

    try:
        client = MlflowClient(uri)
        found = client.get_experiment_by_name(_EXPERIMENT)
        if found and found.lifecycle_stage != "active":
            client.restore_experiment(found.experiment_id)
        experiment = found.experiment_id if found else client.create_experiment(_EXPERIMENT)
        run = client.create_run(experiment).info.run_id
        client.log_metric(run, "check", 1)
        if uri.startswith("http"):
            client.log_text(run, "check", "check.txt")
        client.delete_experiment(experiment)
    except Exception as error:  # MLflow, its database driver and its HTTP client all raise.
        return without_password(describe(error))
    return None
