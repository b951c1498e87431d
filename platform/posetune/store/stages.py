"""Stage outputs, under `STORAGE/stages/KEY/`.

An attempt writes into a folder of its own. The stage exists once `stage.json` names that folder, so
a half-written output is never read, and two studies that race for one stage cannot mix their files.
"""

import hashlib
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from poseface.location import Location
from posetune.store.records import read_if_whole, write_record
from posetune.study.stage import Stage, with_inputs


class StageRecord(BaseModel):
    title: str
    settings: dict[str, Any] = {}
    inputs: dict[str, str | None] = {}
    """The attempt of each input stage that it was computed from."""
    history: list[dict[str, Any]] = []
    started: float
    """Unix time."""
    seconds: float | None = None
    attempt: str | None = None
    """The output's folder. `None` while the stage runs."""
    files: dict[str, str] = {}
    """Each output file's SHA-256."""
    versions: dict[str, str] = {}
    precision: str | None = None
    """The number format that it was really computed in. The first release recorded neither."""

    @property
    def is_pruned(self) -> bool:
        """It ended without an output. A later trial may take it up again."""
        return self.seconds is not None and not self.attempt


@dataclass(frozen=True)
class StageStore:
    storage: Location

    def folder(self, key: str) -> Location:
        return self.storage / "stages" / key

    def record(self, key: str) -> StageRecord | None:
        return read_if_whole(self.folder(key) / "stage.json", StageRecord)

    def latest(self, key: str) -> StageRecord | None:
        """The stage's record, its progress so far, or nothing if it has not begun."""
        return self.record(key) or read_if_whole(self.folder(key) / "progress.json", StageRecord)

    def epochs(self, key: str) -> int:
        """How many it has trained so far."""
        return max(len(record.history) - 1, 0) if (record := self.latest(key)) else 0

    def missing(self, stages: Iterable[Stage]) -> list[Stage]:
        """Those of these stages and their inputs that must be computed, each after its inputs.

        Training need not repeat exactly. So when a stage is computed again, so is all that came
        from it: features must never be paired with another attempt's weights.
        """
        attempts: dict[str, str | None] = {}
        needed = with_inputs(stages)
        for stage in needed:
            record = self.record(stage.key)
            current = {each.key: attempts[each.key] for each in stage.inputs}
            attempts[stage.key] = record.attempt if record and record.inputs == current else None
        return [stage for stage in needed if attempts[stage.key] is None]

    def has(self, stage: Stage) -> bool:
        return not self.missing([stage])

    def begin(self, stage: Stage) -> Location | None:
        """A new attempt's folder, or `None` if the stage is stored."""
        outdated = (self.folder(stage.key) / "stage.json").exists()
        if self.has(stage):
            return None
        if outdated:
            self.discard(stage.key)
        return self.folder(stage.key) / uuid.uuid4().hex[:12]

    def checkpoint(self, key: str, record: StageRecord) -> Location:
        inputs = hashlib.sha256(repr(sorted(record.inputs.items())).encode()).hexdigest()[:12]
        return self.folder(key) / f"checkpoint-{inputs}.pt"

    def note_progress(self, key: str, record: StageRecord) -> None:
        write_record(self.folder(key) / "progress.json", record)

    def publish(self, key: str, record: StageRecord) -> None:
        """Make an attempt the stage's output, unless another got there first."""
        with suppress(FileExistsError):
            write_record(self.folder(key) / "stage.json", record, exclusive=True)
        # Read it back: a write that was retried can be refused because it had itself succeeded.
        if (first := self.record(key)) and first.attempt != record.attempt:
            (self.folder(key) / str(record.attempt)).delete()
        self.checkpoint(key, record).delete()
        (self.folder(key) / "progress.json").delete()

    def discard(self, key: str) -> None:
        record = self.record(key)
        (self.folder(key) / "stage.json").delete()
        if record:
            (self.folder(key) / str(record.attempt)).delete()
