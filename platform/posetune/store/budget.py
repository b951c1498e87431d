"""How much of a search is left: its trials, its minutes, and whether it was told to finish."""

import time
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from poseface.errors import InputError, suggest
from posetune.store.outputs import stored_results
from posetune.store.records import read_if_whole, write_record
from posetune.store.studies import StudyStore, study_names
from posetune.study.plan import Plan
from posetune.study.search.earlier import best_points
from posetune.study.search.settings import NONE
from posetune.study.space import Params
from posetune.study.trial import Trial

_SAVE_EVERY_S = 5


class _Spent(BaseModel):
    allowed: tuple[int, float | str]
    """The trials and the minutes, as of the last run."""
    seconds: float = 0
    earlier: list[Params] = []
    """From `search.start_from`, kept because that study may grow or go."""


class _End(BaseModel):
    by: Literal["user", "clock"]


def end_search(records: StudyStore, by: Literal["user", "clock"] = "user") -> None:
    write_record(records.folder / "end.json", _End(by=by))


def ended_by(records: StudyStore) -> str | None:
    """Outer folds run as many trials as the study's own search did, and are never cut short."""
    end = None if records.outer_fold else read_if_whole(records.folder / "end.json", _End)
    return end.by if end else None


class Budget:
    """Making one writes nothing."""

    def __init__(self, plan: Plan, records: StudyStore) -> None:
        self._records, self._file = records, records.folder / "budget.json"
        search = plan.study.settings.search
        self._minutes = NONE if records.outer_fold else getattr(search, "minutes", NONE)
        allowed, stored = (search.trials, self._minutes), read_if_whole(self._file, _Spent)
        # Another budget is a wish to go on, even with a search that was ended.
        self._is_new = not records.outer_fold and bool(stored and stored.allowed != allowed)
        self._spent = stored or _Spent(allowed=allowed, earlier=_earlier(plan, records))
        self._spent.allowed, self._ticked = allowed, time.monotonic()

    @property
    def earlier(self) -> list[Params]:
        return self._spent.earlier

    def seconds_left(self) -> float | None:
        return None if isinstance(own := self._minutes, str) else 60 * own - self._spent.seconds

    def is_over(self) -> bool:
        left = self.seconds_left()
        return (left is not None and left <= 0) or not (self._is_new or not ended_by(self._records))

    def trials_left(self, plan: Plan, trials: Sequence[Trial]) -> int:
        """However it was ended, a search goes on until it has a trial to choose."""
        has_one = any(trial.state == "complete" for trial in trials)
        return 0 if has_one and self.is_over() else plan.trials_left(trials)

    def open(self) -> None:
        if self._is_new:
            (self._records.folder / "end.json").delete()
        self._is_new = False
        self._save()

    def start(self) -> None:
        self._ticked = time.monotonic()

    def tick(self, last: bool = False) -> None:
        """Count the time since `start`. Once it is up, running trials learn so from the store."""
        elapsed, left = time.monotonic() - self._ticked, self.seconds_left()
        if last or elapsed > _SAVE_EVERY_S or (left is not None and 0 < left <= elapsed):
            self._spent.seconds, self._ticked = (
                self._spent.seconds + elapsed,
                self._ticked + elapsed,
            )
            self._save()
            if self.is_over() and not ended_by(self._records):
                end_search(self._records, "clock")

    def _save(self) -> None:
        if not self._records.outer_fold and self._records.exists():
            write_record(self._file, self._spent)


def _earlier(plan: Plan, records: StudyStore) -> list[Params]:
    if (name := getattr(plan.study.settings.search, "start_from", NONE)) == NONE:
        return []
    if name not in (known := set(study_names(records.storage)) - {records.name}):
        hint = suggest(name, known) if known else ""
        raise InputError(f"search.start_from: {records.storage} has no other study {name}. {hint}")
    other = StudyStore(records.storage, name)
    if not (results := stored_results(other.folder)):
        raise InputError(
            f"search.start_from: {name} has no results yet. `posetune finish` ends it."
        )
    return best_points(plan, results, other.trials())
