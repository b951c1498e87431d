"""Starts the MLflow UI on a storage's runs."""

import os
import sys
from collections.abc import Iterator
from typing import NoReturn

from poseface.errors import InputError
from poseface.location import Location
from posetune.store.studies import StudyStore, study_names
from posetune.tracking.pages import page_of
from posetune.tracking.server import DATABASE, ENVIRONMENT, default_uri, tracking_uri


def serve(storage: Location, port: int) -> NoReturn:
    """Become MLflow's UI on loopback, so that Ctrl-C and signals reach it directly."""
    uri = tracking_uri(storage)
    if uri and uri.startswith("http"):
        raise InputError("MLFLOW_TRACKING_URI names a server: open it in a browser instead.")
    is_own = uri == default_uri(storage)
    if not uri or (is_own and not (storage / DATABASE).exists()):
        raise InputError(
            f"There are no runs in {storage}. Give the --storage that `run` was given."
        )
    if is_own:
        from posetune.tracking.addresses import relocate

        relocate(uri, storage)
    address = f"http://127.0.0.1:{port}"
    print(f"The MLflow UI is starting at {address}. Ctrl-C stops it.")
    print(*(f"  {name}: {address}/{page}\n" for name, page in _pages(uri, storage)), sep="", end="")
    sys.stdout.flush()
    command = [sys.executable, "-m", "mlflow", "server", "--no-serve-artifacts"]
    options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    # In the environment, a database password stays out of the process list. Job workers take 2 GB.
    settings = {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    # The gateway for language models would fetch a catalogue of them.
    settings |= {"MLFLOW_ENABLE_AI_GATEWAY": "false", "MLFLOW_MODEL_CATALOG_URI": ""}
    os.execve(sys.executable, command + options, ENVIRONMENT | os.environ | settings)


def _pages(uri: str, storage: Location) -> Iterator[tuple[str, str]]:
    """Each study's own run, whose description has its answer and its links."""
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    from mlflow import MlflowClient

    from posetune.tracking.runs import STUDY

    client = MlflowClient(uri)
    for name in study_names(storage):
        records = StudyStore(storage, name)
        study_id = records.id() if uri == default_uri(storage) else records.shared_id()
        if experiment := client.get_experiment_by_name(name):
            own = f"tags.`{STUDY}` = '{study_id}' AND tags.kind = 'study'"
            for run in client.search_runs([experiment.experiment_id], own, max_results=1):
                yield name, page_of(experiment.experiment_id, run.info.run_id)
