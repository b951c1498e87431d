"""Where MLflow keeps a storage's runs, and the UI that shows them."""

import os
import re
import sys
from typing import NoReturn

import sqlalchemy

from poseface.errors import InputError
from poseface.location import Location

DATABASE, ARTEFACTS = "mlflow.db", "mlflow-artifacts"
ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # By default a server that is down holds each call for minutes. Runs can be filled in later.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}


def sqlite_uri(file: Location) -> str:
    return sqlalchemy.URL.create("sqlite", database=file.path).render_as_string()


def default_uri(storage: Location) -> str | None:
    """A database in the storage, unless that is S3, where SQLite cannot live."""
    return sqlite_uri(storage / DATABASE) if storage.is_local else None


def tracking_uri(storage: Location) -> str | None:
    """However `MLFLOW_TRACKING_URI` spells the storage's own database, it is the default."""
    uri = os.environ.get("MLFLOW_TRACKING_URI")
    file = sqlalchemy.make_url(uri).database if uri and uri.startswith("sqlite:///") else None
    is_own = file and os.path.realpath(file) == (storage / DATABASE).path
    return uri if uri and not is_own else default_uri(storage)


def without_password(text: str) -> str:
    return re.sub(r"://\S*@", "://", text)


def retired_name(name: str, experiment_id: str) -> str:
    """For a deleted experiment, which would keep its name taken. No study's name has a space."""
    return f"{name} (deleted {experiment_id})"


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
    print(f"The MLflow UI is starting at http://127.0.0.1:{port}. Ctrl-C stops it.", flush=True)
    command = [sys.executable, "-m", "mlflow", "server", "--no-serve-artifacts"]
    options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    # In the environment, a database password stays out of the process list. Job workers take 2 GB.
    settings = {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    # The gateway for language models would fetch a catalogue of them.
    settings |= {"MLFLOW_ENABLE_AI_GATEWAY": "false", "MLFLOW_MODEL_CATALOG_URI": ""}
    os.execve(sys.executable, command + options, ENVIRONMENT | os.environ | settings)
