"""Keeps the addresses of artefacts inside the storage, wherever that now lies.

MLflow stores them as absolute paths, and has no call that changes them.
"""

import re
from urllib.parse import quote, unquote

import sqlalchemy

from poseface.location import Location
from posetune.tracking.server import ARTEFACTS, DATABASE, default_uri

_ADDRESS = re.compile(rf"(.*)/{ARTEFACTS}((?:/models)?/[\w-]+/artifacts)?", re.DOTALL)
_OF_THE_STUDY = "(SELECT run_uuid FROM tags WHERE tags.key = 'posetune.study' AND value = :study)"
_COLUMNS = {
    ("experiments", "artifact_location"): "name = :name",
    ("runs", "artifact_uri"): f"run_uuid IN {_OF_THE_STUDY}",
    ("logged_models", "artifact_location"): f"source_run_id IN {_OF_THE_STUDY}",
    ("model_versions", "storage_location"): f"run_id IN {_OF_THE_STUDY}",
}
"""With the condition for one study's rows."""


def artefact_root(storage: Location) -> str:
    """MLflow reads a path as a URL."""
    return quote(str(storage / ARTEFACTS)) if storage.is_local else str(storage / ARTEFACTS)


def is_shared_database(uri: str, storage: Location) -> bool:
    return uri.startswith(("sqlite", "postgresql", "mysql")) and uri != default_uri(storage)


def relocate(uri: str, storage: Location, only: tuple[str, str] | None = None) -> None:
    """In a database that other storages may share, `only` gives one study's name and id."""
    engine, root = sqlalchemy.create_engine(uri), artefact_root(storage)
    study = dict(zip(("name", "study"), only or (), strict=False))
    with engine.begin() as database:
        for (table, column), own in _COLUMNS.items():
            where = own if only else "1 = 1"
            select = sqlalchemy.text(f"SELECT DISTINCT {column} FROM {table} WHERE {where}")
            update = f"UPDATE {table} SET {column} = :new WHERE {column} = :old AND {where}"
            for old in database.scalars(select, study).all():
                if not (found := _ADDRESS.fullmatch(old or "")):
                    continue
                if (new := root + (found[2] or "")) != old and (only or not _is_guest(found[1])):
                    database.execute(sqlalchemy.text(update), study | {"old": old, "new": new})
    engine.dispose()


def _is_guest(address: str) -> bool:
    """Whether this is another storage, which tracks in our database for want of its own."""
    other = Location(unquote(address))
    return not other.is_local or ((other / "studies").exists() and not (other / DATABASE).exists())
