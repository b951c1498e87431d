"""Finds and erases what MLflow holds of a study."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial

from poseface.location import Location
from posetune.errors import StudyError
from posetune.store.cleaning import Found
from posetune.store.outputs import stored_results
from posetune.store.studies import StudyStore
from posetune.tracking.server import (
    ARTEFACTS,
    DATABASE,
    ENVIRONMENT,
    default_uri,
    retired_name,
    tracking_uri,
    without_password,
)

_WAIT_FOR_OTHER_WRITERS_S = 60
_REFERENCES = {"experiment_id", "run_uuid", "run_id", "model_id", "source_id", "destination_id"}


def find_tracked(records: StudyStore) -> list[Found]:
    """In the storage's own database, and at `MLFLOW_TRACKING_URI`."""
    storage, found, run_ids = records.storage, list[Found](), list[str]()
    if storage.is_local and (storage / DATABASE).exists():
        found, run_ids = _in_own_database(storage, records.name)
    if (uri := tracking_uri(storage)) and uri != default_uri(storage):
        for name, value in ENVIRONMENT.items():  # MLflow reads them as it loads.
            os.environ.setdefault(name, value)
        from posetune.tracking.retiring import on_server

        with failing_as_study_error():
            elsewhere, more = on_server(uri, records)
        found, run_ids = found + elsewhere, run_ids + more
    if (parent := stored_results(records.folder).get("mlflow_run_id")) and parent not in run_ids:
        advice = "If a tracking server has it, set MLFLOW_TRACKING_URI before you delete the study."
        found.append(Found(f"run {parent}", "an MLflow run that was not found", stays=advice))
    return found


@contextmanager
def failing_as_study_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # MLflow, its database driver and its HTTP client all raise.
        raise StudyError(
            f"MLflow's copy of the study cannot be erased: {without_password(str(error))}\n"
            "Once the cause is gone, delete the study again."
        ) from None


@contextmanager
def _opened(storage: Location) -> Iterator[sqlite3.Connection]:
    """By SQL, since MLflow's calls only mark what they delete."""
    file = (storage / DATABASE).path
    with (
        failing_as_study_error(),
        closing(sqlite3.connect(file, timeout=_WAIT_FOR_OTHER_WRITERS_S)) as database,
    ):
        yield database


def _in_own_database(storage: Location, name: str) -> tuple[list[Found], list[str]]:
    """Every experiment that has had this name, with what is in MLflow's bin."""
    named = "FROM experiments WHERE name = ? OR name GLOB ?"

    def ids(query: str) -> list[str]:
        return [str(row[0]) for row in database.execute(query, (name, retired_name(name, "*")))]

    with _opened(storage) as database:
        experiments = ids(f"SELECT experiment_id {named}")
        within = f"WHERE experiment_id IN (SELECT experiment_id {named})"
        runs = ids(f"SELECT run_uuid FROM runs {within}")
        models = ids(f"SELECT model_id FROM logged_models {within}")
    if not experiments:
        return [], []
    # Not by their stored addresses, which in a copied storage lead to the original.
    folders = [storage / ARTEFACTS / each for each in (*runs, *(f"models/{m}" for m in models))]
    size = sum(sum(folder.sizes().values()) for folder in folders)
    erase = partial(_erase, storage, folders, [*experiments, *runs, *models])
    return [Found(str(storage / DATABASE), contents(runs, models), size, erase)], runs


def contents(runs: Sequence[object], models: Sequence[object]) -> str:
    return f"MLflow's runs ({len(runs)}), logged models ({len(models)}), artefacts and descriptions"


def _erase(storage: Location, folders: Sequence[Location], ids: Sequence[str]) -> None:
    for folder in folders:
        folder.delete()
    with _opened(storage) as database:
        # The first clears what MLflow freed earlier, while a repeat would still find the study.
        database.executescript("VACUUM; PRAGMA secure_delete = ON; CREATE TEMP TABLE doomed (id)")
        database.executemany("INSERT INTO doomed VALUES (?)", zip(ids))
        columns = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
        for table, column in database.execute(f"{columns} WHERE t.type = 'table'").fetchall():
            if column in _REFERENCES:
                database.execute(
                    f'DELETE FROM "{table}" WHERE CAST({column} AS TEXT) IN (SELECT id FROM doomed)'
                )
        while orphans := database.execute("PRAGMA foreign_key_check").fetchall():
            for table, row, *_ in orphans:
                database.execute(f'DELETE FROM "{table}" WHERE rowid = ?', (row,))
        database.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
