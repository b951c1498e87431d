"""Opens MLflow, and creates a storage's own database on first use."""

from contextlib import suppress

from mlflow import MlflowClient
from mlflow.tracking._tracking_service.utils import _artifact_repos_cache
from mlflow.version import VERSION

from poseface.location import Location
from posetune.store.cache import cached
from posetune.tracking.addresses import relocate
from posetune.tracking.server import DATABASE, default_uri, sqlite_uri


def open_client(uri: str, storage: Location) -> MlflowClient:
    # A process remembers where artefacts go by the run's id, which a copied storage shares.
    _artifact_repos_cache.clear()
    if uri != default_uri(storage):
        return MlflowClient(uri)
    if not (file := storage / DATABASE).exists():
        # MLflow's migrations take over a second, and it cannot open a database if they were cut
        # short. So they run once a machine, aside.
        with cached(f"mlflow-{VERSION}", _create) as empty, suppress(FileExistsError):
            file.write_bytes(empty.read_bytes(), exclusive=True)
    relocate(uri, storage)
    return MlflowClient(uri)


def _create(file: Location) -> None:
    MlflowClient(sqlite_uri(file)).search_experiments()
