"""Where MLflow keeps a storage's runs."""

import os
import re

import sqlalchemy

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
