"""Keeps MLflow in step with the store, from the driver alone.

Workers never talk to MLflow. If it fails, the study goes on, and a later turn or a later run of the
same command fills it in.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from textwrap import shorten
from threading import Lock
from typing import TYPE_CHECKING, Any

from posetune.background import every
from posetune.progress import console
from posetune.report.schema import Results
from posetune.store.stages import StageStore
from posetune.store.studies import StudyStore
from posetune.study.definition import as_params
from posetune.study.study import Study
from posetune.study.trial import Trial
from posetune.tracking.entries import Entry, stage_entry, trial_entry
from posetune.tracking.privacy import shareable_error
from posetune.tracking.server import ENVIRONMENT, default_uri, tracking_uri, without_password

if TYPE_CHECKING:
    from posetune.tracking.runs import StudyRuns


_SYNC_EVERY_S = 5
_PAUSE_AFTER_FAILURE_S = 30


class Tracker:
    def __init__(
        self, study: Study[Any], sources: Sequence[Any], records: StudyStore, study_id: str
    ) -> None:
        self._study, self._sources = study, sources
        self._records, self._study_id = records, study_id
        self._uri = tracking_uri(records.storage)
        self._runs: StudyRuns | None = None
        self._watched: dict[str, Callable[[], Entry | None]] = {}
        self._whose: dict[str, str] = {}
        self._lock = Lock()
        self._failed_at: float | None = None
        if self._uri is None:
            console.print(
                "MLFLOW_TRACKING_URI is not set, and S3 cannot hold MLflow's database. "
                "Set it and run the study again to fill MLflow in."
            )

    @contextmanager
    def following(self) -> Iterator[None]:
        status, command = "FAILED", f"posetune status {self._records.name}"
        try:
            with every(_SYNC_EVERY_S, self._sync_unless_paused):
                yield
            status = "FINISHED"
        except KeyboardInterrupt:
            status, said = "KILLED", f"It was interrupted. {command} says how to go on."
            self._attempt(lambda runs: runs.describe(said))
            raise
        except Exception as error:
            said = f"It failed. {shareable_error(str(error))} {command} says how to go on."
            self._attempt(lambda runs: runs.describe(said))
            raise
        finally:
            self._attempt(self._sync)
            self._attempt(lambda runs: runs.close(status))

    def name_stages(self, whose: Mapping[str, str]) -> None:
        """By key, the variant or the trial that first needed each."""
        self._whose = {**whose, **self._whose}

    def watch_stages(self, keys: Iterable[str]) -> None:
        self._watched |= {key: partial(self._stage_entry, key) for key in keys}

    def watch_trial(self, number: int, ended: Trial | None = None) -> None:
        """Giving one that has `ended` spares reading it."""
        self._watched[f"trial-{number}"] = lambda: trial_entry(
            self._study, ended or self._records.trial(number)
        )

    def run_ids(self) -> dict[str, str]:
        """Catch up, and give the runs' ids: `study`, `trial-N` and stages' keys."""
        self._attempt(self._sync)
        return self._runs.ids() if self._runs else {}

    def lacks_results(self, basis: str) -> bool:
        """Whether MLflow is up, and is without the results that were made from this."""
        return self._attempt(lambda runs: not runs.has_results(basis)) or False

    def write_results(self, basis: str, results: Results, files: Mapping[str, bytes]) -> None:
        self._attempt(lambda runs: runs.write_results(basis, results, files))

    def _stage_entry(self, key: str) -> Entry | None:
        record = StageStore(self._records.storage).latest(key)
        return (
            stage_entry(key, key.rpartition("-")[0], record, self._whose.get(key, ""))
            if record
            else None
        )

    def _sync_unless_paused(self) -> None:
        if self._failed_at is None or time.monotonic() - self._failed_at > _PAUSE_AFTER_FAILURE_S:
            self._attempt(self._sync)

    def _sync(self, runs: StudyRuns) -> None:
        for key, read in list(self._watched.items()):
            if entry := read():
                runs.discard_if_stale(entry)
                runs.write(entry)
                if runs.has_ended(key) and self._watched[key] is read:
                    del self._watched[key]

    def _attempt[T](self, step: Callable[[StudyRuns], T]) -> T | None:
        if self._uri is None:
            return None
        with self._lock:
            try:
                self._runs = self._runs or self._connect(self._uri)
                return step(self._runs)
            except Exception as error:  # MLflow, its database driver and its HTTP client all raise.
                if self._failed_at is None:
                    cause = without_password(str(error))
                    console.print(
                        f"MLflow cannot be written: {shorten(cause, 300)}\n"
                        "The study goes on. Running it again fills MLflow in."
                    )
                self._failed_at = time.monotonic()
                return None

    def _connect(self, uri: str) -> StudyRuns:
        for name, value in ENVIRONMENT.items():  # MLflow reads them as it loads.
            os.environ.setdefault(name, value)
        from posetune.tracking.runs import StudyRuns

        tags = {
            "kind": "study",
            "data_hash": " ".join(source.digest for source in self._sources),
            "synthetic": str(self._sources[-1].synthetic).lower(),
        }
        defined = as_params(self._records.definition())
        params = {f"study.{key.replace(' ', '_')}": value for key, value in defined.items()}
        parent = Entry(
            "study", self._records.name, "RUNNING", time.time(), params=params, tags=tags
        )
        storage = self._records.storage
        shared_id = None if uri == default_uri(storage) else self._records.shared_id()
        runs = StudyRuns(uri, storage, shared_id or self._study_id, parent)
        runs.describe("It is running, and has no result yet. Its trials' scores are on validation.")
        return runs
