"""One study's records, under `STORAGE/studies/NAME/`."""

import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from poseface.errors import InputError
from poseface.location import Location
from posetune.store.activity import Activity
from posetune.store.lease import sole_driver
from posetune.store.records import read_if_whole, read_record, write_record
from posetune.study.definition import changes
from posetune.study.stage import short_hash
from posetune.study.trial import Trial

IDENTITY_FILES = ("study.json", "study.spare.json")
"""Only this record says what the trials mean, so it is kept twice."""
HOW_TO_GO_ON = (
    "\nUndo the change to continue it, or start another with name=NEW. "
    "Stages that still apply are reused."
)
_S3_READS_AT_ONCE = 10


class _Study(BaseModel):
    id: str
    definition: dict[str, Any]
    storage: str | None = None
    """Where it last ran."""
    shared_id: str | None = None
    """A copy's id in an MLflow outside the storage, where the original's runs have `id`."""
    looks: list[str] = []
    """Their keys, so that deleting a look's record does not undo the look."""


class _Failure(BaseModel):
    error: str


@dataclass(frozen=True)
class StudyStore:
    storage: Location
    name: str
    outer_fold: int = 0
    """Each other fold of an outer cross-validation has trials of its own."""

    @property
    def folder(self) -> Location:
        return self.storage / "studies" / self.name

    def exists(self) -> bool:
        return (self.folder / "study.json").exists()

    def id(self) -> str:
        return study.id if (study := self._identity()) else ""

    def definition(self) -> dict[str, Any]:
        """As it was first run. Empty if it never was."""
        return study.definition if (study := self._identity()) else {}

    def refuse_changes(self, definition: dict[str, Any]) -> None:
        """Trials under one name must be comparable: the same data, space, settings and code."""
        if not (study := self._identity()):
            if (self.folder / "trials").children(".json") and self.folder.children(".json"):
                raise InputError(
                    f"{self.folder}/study.json is missing or damaged, so nothing says how the "
                    "trials were run. Restore it, or start another study with name=NEW. "
                    "Stages that still apply are reused."
                )
            return
        if self.exists():
            read_record(self.folder / "study.json", _Study)
        if found := changes(study.definition, definition):
            lines = (f"  {key}: {how}" for key, how in found.items())
            raise InputError(
                "\n".join([f"The study {self.name} in {self.storage} was run differently:", *lines])
                + HOW_TO_GO_ON
            )

    @contextmanager
    def opened(self, definition: dict[str, Any]) -> Iterator[str]:
        """Create or continue the study. Gives an id that tells it from others of the same name."""
        with ExitStack() as held:
            try:
                held.enter_context(sole_driver(self.folder))
                self.refuse_changes(definition)
                if not _holds_a_study(self.folder):
                    write_record(self.folder / "activity.json", Activity(heartbeat=time.time()))
                study = self._identity() or _Study(id=uuid.uuid4().hex, definition=definition)
                study.shared_id, study.storage = self.shared_id(), str(self.storage)
                self._keep(study)
            except OSError as error:
                raise InputError(f"The storage cannot be written. {error}") from None
            yield study.id

    def shared_id(self) -> str | None:
        """Its id in an MLflow outside the storage. A moved study keeps it, and a copy does not."""
        if not (study := self._identity()):
            return None
        if study.storage not in (None, str(self.storage)):
            origin = Location(str(study.storage), self.storage.endpoint)
            is_copy = True  # Unless the original is seen to be gone.
            if origin.is_local or not self.storage.is_local:
                with suppress(OSError):
                    original = StudyStore(origin, self.name)._identity()
                    is_copy = original is not None and original.id == study.id
            if is_copy:
                return short_hash([study.id, str(self.storage)])
        return study.shared_id or study.id

    def _identity(self) -> _Study | None:
        whole = (read_if_whole(self.folder / name, _Study) for name in IDENTITY_FILES)
        return next(filter(None, whole), None)

    def _keep(self, study: _Study) -> None:
        for name in IDENTITY_FILES:
            if read_if_whole(self.folder / name, _Study) != study:
                write_record(self.folder / name, study)

    def trials(self) -> list[Trial]:
        return read_trials(self._searched)

    def trial(self, number: int) -> Trial:
        return read_record(self._trial_file(number, "json"), Trial)

    def save(self, trial: Trial) -> None:
        if trial.state == "running" and not (trial.history or trial.network_epochs):
            self.checkpoint(trial.number).delete()  # Of a trial whose record was deleted.
        write_record(self._trial_file(trial.number, "json"), trial)
        if trial.state != "running":
            self.checkpoint(trial.number).delete()

    def checkpoint(self, number: int) -> Location:
        return self._trial_file(number, "pt")

    def keep_look_keys(self) -> None:
        if study := self._identity():
            self._keep(study.model_copy(update={"looks": sorted(self.look_keys())}))

    def look_keys(self) -> set[str]:
        files, study = (self.folder / "looks").children(".json"), self._identity()
        return {file.name.removesuffix(".json") for file in files}.union(
            study.looks if study else ()
        )

    def note_failure(self, stage_key: str, error: str) -> None:
        """A stage diverged. It would do so again, so an ablation goes on without it."""
        write_record(self.folder / "failures" / f"{stage_key}.json", _Failure(error=error))

    def failures(self) -> dict[str, str]:
        files = (self.folder / "failures").children(".json")
        return {f.name.removesuffix(".json"): read_record(f, _Failure).error for f in files}

    @property
    def _searched(self) -> Location:
        return self.folder / "outer" / str(self.outer_fold) if self.outer_fold else self.folder

    def _trial_file(self, number: int, suffix: str) -> Location:
        return self._searched / "trials" / f"{number:06}.{suffix}"


def study_names(storage: Location) -> list[str]:
    return [folder.name for folder in (storage / "studies").children() if _holds_a_study(folder)]


def _holds_a_study(folder: Location) -> bool:
    """Whichever of its records have been deleted."""
    own = {*IDENTITY_FILES, "activity.json", "outputs.json", "trials"}
    return not folder.is_file() and any(child.name in own for child in folder.children())


def read_trials(study: Location) -> list[Trial]:
    with ThreadPoolExecutor(1 if study.is_local else _S3_READS_AT_ONCE) as pool:
        files = (study / "trials").children(".json")
        return list(pool.map(lambda file: read_record(file, Trial), files))
