"""One study's records, under `STORAGE/studies/NAME/`."""

import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from poseface.errors import InputError
from poseface.location import Location
from posetune.store.lease import sole_driver
from posetune.store.records import read_record, write_record
from posetune.study.trial import Trial

_S3_READS_AT_ONCE = 10


class _Study(BaseModel):
    id: str
    definition: dict[str, Any]


class _Failure(BaseModel):
    error: str


class _Look(BaseModel):
    trial: int | None
    time: float


@dataclass(frozen=True)
class StudyStore:
    storage: Location
    name: str

    @property
    def folder(self) -> Location:
        return self.storage / "studies" / self.name

    def exists(self) -> bool:
        return (self.folder / "study.json").exists()

    def refuse_changes(self, definition: dict[str, Any]) -> None:
        """Trials under one name must be comparable: the same data, space, settings and code."""
        if not (file := self.folder / "study.json").exists():
            return
        stored = read_record(file, _Study).definition
        changes = [
            f"  {key}: was {stored.get(key, 'absent')}, is now {definition.get(key, 'absent')}"
            for key in sorted(stored.keys() | definition.keys())
            if stored.get(key) != definition.get(key)
        ]
        if changes:
            raise InputError(
                "\n".join(
                    [f"The study {self.name} in {self.storage} was run differently:", *changes]
                )
                + "\nUndo the change to continue it, or start another with name=NEW. "
                "Stages that still apply are reused."
            )

    @contextmanager
    def opened(self, definition: dict[str, Any]) -> Iterator[str]:
        """Create or continue the study. Gives an id that tells it from others of the same name."""
        with ExitStack() as held:
            try:
                held.enter_context(sole_driver(self.folder))
                self.refuse_changes(definition)
                if not (file := self.folder / "study.json").exists():
                    write_record(file, _Study(id=uuid.uuid4().hex, definition=definition))
            except OSError as error:
                raise InputError(f"The storage cannot be written. {error}") from None
            yield read_record(file, _Study).id

    def trials(self) -> list[Trial]:
        return read_trials(self.folder)

    def trial(self, number: int) -> Trial:
        return read_record(self._trial_file(number, "json"), Trial)

    def save(self, trial: Trial) -> None:
        write_record(self._trial_file(trial.number, "json"), trial)
        if trial.state != "running":
            self.checkpoint(trial.number).delete()

    def checkpoint(self, number: int) -> Location:
        return self._trial_file(number, "pt")

    def note_look(self, test_key: str, winner: int | None) -> None:
        """Count a look at the test people, before it is taken. The same test counts once."""
        if not (file := self.folder / "looks" / f"{test_key}.json").exists():
            write_record(file, _Look(trial=winner, time=time.time()))

    def looks(self) -> int:
        return len((self.folder / "looks").children(".json"))

    def note_failure(self, stage_key: str, error: str) -> None:
        """A stage diverged. It would do so again, so an ablation goes on without it."""
        write_record(self.folder / "failures" / f"{stage_key}.json", _Failure(error=error))

    def failures(self) -> dict[str, str]:
        files = (self.folder / "failures").children(".json")
        return {f.name.removesuffix(".json"): read_record(f, _Failure).error for f in files}

    def _trial_file(self, number: int, suffix: str) -> Location:
        return self.folder / "trials" / f"{number:06}.{suffix}"


def read_trials(study: Location) -> list[Trial]:
    with ThreadPoolExecutor(1 if study.is_local else _S3_READS_AT_ONCE) as pool:
        files = (study / "trials").children(".json")
        return list(pool.map(lambda file: read_record(file, Trial), files))
