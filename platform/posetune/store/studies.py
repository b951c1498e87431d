"""One study's records, under `STORAGE/studies/NAME/`."""

import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from filelock import FileLock, Timeout

from poseface.errors import InputError
from poseface.location import Location
from posetune.store.records import read_record, write_record
from posetune.study.trial import Trial


@dataclass(frozen=True)
class StudyStore:
    storage: Location
    name: str

    @property
    def folder(self) -> Location:
        return self.storage / "studies" / self.name

    def refuse_changes(self, definition: dict[str, Any]) -> None:
        """Trials under one name must be comparable: the same data, space, settings and code."""
        if not (file := self.folder / "study.json").exists():
            return
        stored = read_record(file)["definition"]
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
                if self.folder.is_local:  # S3 has no locks.
                    held.enter_context(FileLock(f"{self.folder}/.lock", timeout=0))
                self.refuse_changes(definition)
                if not (file := self.folder / "study.json").exists():
                    write_record(file, {"id": uuid.uuid4().hex, "definition": definition})
            except Timeout:
                raise InputError(f"The study in {self.folder} is already running.") from None
            except OSError as error:
                raise InputError(f"The storage {self.storage} cannot be written: {error}") from None
            yield read_record(file)["id"]

    def trials(self) -> list[Trial]:
        return [Trial(**read_record(file)) for file in (self.folder / "trials").children(".json")]

    def trial(self, number: int) -> Trial:
        return Trial(**read_record(self._trial_file(number, "json")))

    def save(self, trial: Trial) -> None:
        write_record(self._trial_file(trial.number, "json"), trial.model_dump())
        if trial.state != "running":
            self.checkpoint(trial.number).delete()

    def checkpoint(self, number: int) -> Location:
        return self._trial_file(number, "pt")

    def note_look(self, test_key: str, winner: Trial) -> None:
        """Count a look at the test people, before it is taken. The same test counts once."""
        if not (file := self.folder / "looks" / f"{test_key}.json").exists():
            write_record(file, {"trial": winner.number, "time": time.time()})

    def looks(self) -> int:
        return len((self.folder / "looks").children(".json"))

    def _trial_file(self, number: int, suffix: str) -> Location:
        return self.folder / "trials" / f"{number:06}.{suffix}"
