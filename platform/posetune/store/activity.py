"""What a study's driver is doing, and what it uses: the record behind `status` and `clean`."""

import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock
from typing import Literal

from pydantic import BaseModel

from poseface.location import Location
from posetune.background import every
from posetune.store.lease import is_locked
from posetune.store.records import read_if_whole, read_record, write_record
from posetune.study.plan import Plan
from posetune.study.stage import Stage

_BEAT_EVERY_S = 10
_VANISHED_AFTER_S = 120


class UsedStage(BaseModel):
    title: str
    epochs: int


class Activity(BaseModel):
    state: Literal["running", "finished", "interrupted", "failed"] = "running"
    error: str | None = None
    heartbeat: float = 0
    """Unix time."""
    trials: int = 0
    """The budget."""
    stages: dict[str, UsedStage] = {}
    """By key, over all of the study's runs."""
    inputs: list[str] = []
    """The digests of its tables and recognisers, likewise."""
    remade: bool = False
    """Whether this record was once lost, and with it what earlier runs used."""
    partial: bool = False
    """Whether no run has finished since then, so that it may lack stages that are still needed."""
    synthetic: bool = False
    arguments: list[str] = []
    """The study's file and overrides, as the last run was given them."""
    host: str | None = None
    working_folder: str | None = None


def read_activity(study: Location) -> Activity:
    try:
        return read_record(study / "activity.json", Activity)
    except FileNotFoundError:
        return Activity(state="finished" if (study / "results.json").exists() else "running")


def is_running(study: Location) -> bool:
    """On S3, a driver that is paused looks like one that has died."""
    if study.is_local:
        return is_locked(study)
    activity = read_if_whole(study / "activity.json", Activity) or Activity()
    return activity.state == "running" and time.time() - activity.heartbeat < _VANISHED_AFTER_S


def may_be_writing(study: Location) -> bool:
    """Whether it is running, or could yet go on."""
    return is_locked(study) if study.is_local else read_activity(study).state == "running"


class ActivityLog:
    def __init__(self, study: Location, plan: Plan, continues: bool = False) -> None:
        """One that `continues` only adds stages to the record, which is otherwise left as it is."""
        self._study, self._file, self._lock = study, study / "activity.json", Lock()
        earlier = read_if_whole(self._file, Activity) or Activity(remade=True, partial=True)
        self._begun = False
        self._activity = Activity(
            trials=plan.trials,
            stages=earlier.stages,
            inputs=sorted({*earlier.inputs, *(digest for _, digest in plan.user_files)}),
            remade=earlier.remade,
            partial=earlier.partial,
            synthetic=plan.synthetic,
            arguments=list(plan.study.arguments),
            host=socket.gethostname(),
            working_folder=str(Path.cwd()),
        )
        self._activity = earlier if continues else self._activity

    @contextmanager
    def running(self) -> Iterator[None]:
        self._write()
        try:
            with every(_BEAT_EVERY_S, self._write):
                yield
            self._activity.state, self._activity.partial = "finished", False
        except KeyboardInterrupt:
            self._activity.state = "interrupted"
            raise
        except Exception as error:
            self._activity.state, self._activity.error = "failed", str(error) or repr(error)
            raise
        finally:
            with suppress(OSError):  # The store may be what failed.
                self._write()

    def expect(self, trials: int) -> None:
        """The budget, which shrinks when a seed of an ablation fails."""
        self._activity.trials = trials

    def use(self, stages: Iterable[Stage]) -> None:
        new = [stage for stage in stages if stage.key not in self._activity.stages]
        if new:
            used = {stage.key: UsedStage(title=stage.title, epochs=stage.epochs) for stage in new}
            self._activity.stages = self._activity.stages | used
            self._write()

    def _write(self) -> None:
        with self._lock:
            if self._begun and not self._study.children(".json"):  # It has been deleted.
                return
            self._begun, self._activity.heartbeat = True, time.time()
            write_record(self._file, self._activity)
