"""Stage outputs, under `STORAGE/stages/KEY/`.

An attempt writes into a folder of its own. The stage exists once `stage.json` names that folder, so
a half-written output is never read, and two studies that race for one stage cannot mix their files.
"""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from poseface.location import Location
from posetune.store.records import read_record, write_record
from posetune.study.stage import Stage, with_inputs


class StageRecord(BaseModel):
    history: list[dict[str, Any]] = []
    started: float
    """Unix time."""
    seconds: float | None = None
    attempt: str | None = None
    """The output's folder. `None` while the stage runs."""


@dataclass(frozen=True)
class StageStore:
    storage: Location

    def has(self, stage: Stage) -> bool:
        return self._file(stage, "stage.json").exists()

    def missing(self, stages: Iterable[Stage]) -> list[Stage]:
        """Those of these stages and their inputs that are not stored, each after its inputs."""
        return [stage for stage in with_inputs(stages) if not self.has(stage)]

    def record(self, stage: Stage) -> StageRecord:
        return StageRecord(**read_record(self._file(stage, "stage.json")))

    def latest(self, stage: Stage) -> StageRecord | None:
        """The stage's record, its progress so far, or nothing if it has not begun."""
        if self.has(stage):
            return self.record(stage)
        try:
            return StageRecord(**read_record(self._file(stage, "progress.json")))
        except FileNotFoundError:
            return None

    def output(self, stage: Stage) -> Location:
        return self._file(stage, str(self.record(stage).attempt))

    def new_attempt(self, stage: Stage) -> Location:
        return self._file(stage, uuid.uuid4().hex[:12])

    def checkpoint(self, stage: Stage) -> Location:
        return self._file(stage, "checkpoint.pt")

    def note_progress(self, stage: Stage, record: StageRecord) -> None:
        write_record(self._file(stage, "progress.json"), record.model_dump())

    def publish(self, stage: Stage, record: StageRecord) -> None:
        """Make an attempt the stage's output, unless another got there first."""
        if self.has(stage):
            self._file(stage, str(record.attempt)).delete()
        else:
            about = {"title": stage.title, "settings": stage.settings}
            inputs = {"inputs": [needed.key for needed in stage.inputs]}
            write_record(self._file(stage, "stage.json"), about | inputs | record.model_dump())
        self.checkpoint(stage).delete()
        self._file(stage, "progress.json").delete()

    def _file(self, stage: Stage, name: str) -> Location:
        return self.storage / "stages" / stage.key / name
