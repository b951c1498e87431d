"""Writes a study's runs. Writing the same thing again changes nothing, so a resume just repeats."""

import json
import os
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from poseface.location import Location
from posetune.study.space import show
from posetune.tracking.entries import Entry
from posetune.tracking.server import DATABASE, ENVIRONMENT, default_uri

for _name, _value in ENVIRONMENT.items():
    os.environ.setdefault(_name, _value)

from mlflow import MlflowClient  # noqa: E402  (It reads those variables as it loads.)
from mlflow.entities import Metric, Param, RunTag  # noqa: E402

_STUDY, _KEY, _EPOCHS = "posetune.study", "posetune.key", "posetune.epochs"
_ENDED = ("FINISHED", "FAILED")
_LONGEST_VALUE = 6000


@dataclass
class _Run:
    id: str
    status: str
    epochs: int
    """How many are logged."""
    metrics: Mapping[str, float]


class StudyRuns:
    """One experiment a study name, one parent run a study, and one child a stage or trial."""

    def __init__(self, uri: str, storage: Location, study_id: str, parent: Entry) -> None:
        if uri == default_uri(storage):
            _create_database(storage / DATABASE)
        self._client = MlflowClient(uri)
        self._study_id, self._parent = study_id, parent
        # A server decides where artefacts go; a bare database would put them in the working folder.
        artefacts = None if uri.startswith("http") else str(storage / "mlflow-artifacts")
        self._experiment = self._find_experiment(parent.name, artefacts)
        self._runs = dict(self._find_runs())
        self._parent_id = self._open(parent).id
        self._client.update_run(self._parent_id, "RUNNING")
        self._client.log_batch(self._parent_id, params=_params(parent))

    def ids(self) -> dict[str, str]:
        return {key: run.id for key, run in self._runs.items()}

    def compare_link(self, run_ids: Sequence[str]) -> str:
        query = {"runs": json.dumps(run_ids), "experiments": json.dumps([self._experiment])}
        return f"#/compare-runs?{urlencode(query)}"

    def write(self, entry: Entry) -> None:
        run = self._open(entry)
        if run.status in _ENDED or (run.status == entry.status and run.epochs >= len(entry.curves)):
            return
        # The same point with the same time stamp is stored once, even if a crash sends it twice.
        at = int(entry.started * 1000)
        points = list(enumerate(entry.curves))[run.epochs :]
        metrics = [
            Metric(name, value, at, epoch) for epoch, row in points for name, value in row.items()
        ]
        metrics += [Metric(name, value, at, 0) for name, value in entry.summary.items()]
        metrics.sort(key=lambda metric: metric.key)
        epochs = max(run.epochs, len(entry.curves))
        self._client.log_batch(
            run.id, metrics, _params(entry), _tags({**entry.tags, _EPOCHS: epochs})
        )
        if entry.status in _ENDED:
            for name, text in entry.files.items():
                self._client.log_text(run.id, text, name)
            ended = at + int(1000 * (entry.seconds or 0))
            self._client.set_terminated(run.id, entry.status, ended)
        elif run.status != entry.status:
            self._client.update_run(run.id, entry.status)
        run.status, run.epochs = entry.status, epochs

    def write_results(
        self, metrics: Mapping[str, float], tags: Mapping[str, Any], files: Mapping[str, bytes]
    ) -> None:
        """An extended study's new figures go at the next step, so that the earlier ones stay."""
        run, at = self._runs[self._parent.key], int(time.time() * 1000)
        if any(run.metrics.get(name) != value for name, value in metrics.items()):
            points = [Metric(name, value, at, run.epochs) for name, value in metrics.items()]
            self._client.log_batch(run.id, points, tags=_tags({_EPOCHS: run.epochs + 1}))
        self._client.log_batch(run.id, tags=_tags(tags))
        with tempfile.TemporaryDirectory() as folder:
            for name, content in files.items():
                Path(folder, name).write_bytes(content)
            self._client.log_artifacts(run.id, folder)

    def close(self, status: str) -> None:
        """End the parent, and any child that an interruption left running."""
        for run in self._runs.values():
            if run.status not in (*_ENDED, "KILLED") and run.id != self._parent_id:
                self._client.set_terminated(run.id, "KILLED")
        self._client.set_terminated(self._parent_id, status)

    def _open(self, entry: Entry) -> _Run:
        if entry.key not in self._runs:
            tags = {**self._parent.tags, **entry.tags, _STUDY: self._study_id, _KEY: entry.key}
            if entry is not self._parent:
                tags["mlflow.parentRunId"] = self._parent_id
            at = int(entry.started * 1000)
            run_id = self._client.create_run(self._experiment, at, tags, entry.name).info.run_id
            self._runs[entry.key] = _Run(run_id, "NEW", epochs=0, metrics={})
        return self._runs[entry.key]

    def _find_experiment(self, name: str, artefacts: str | None) -> str:
        experiment = self._client.get_experiment_by_name(name)
        if experiment is None:
            # Without this tag the UI opens on its pages for language models.
            kind = {"mlflow.experimentKind": "custom_model_development"}
            return self._client.create_experiment(name, artefacts, kind)
        if experiment.lifecycle_stage == "deleted":  # Its name stays taken.
            self._client.restore_experiment(experiment.experiment_id)
        return str(experiment.experiment_id)

    def _find_runs(self) -> Iterable[tuple[str, _Run]]:
        token = None
        while True:
            page = self._client.search_runs(
                [self._experiment], f"tags.`{_STUDY}` = '{self._study_id}'", page_token=token
            )
            for run in page:
                epochs = int(run.data.tags.get(_EPOCHS, 0))
                yield (
                    run.data.tags[_KEY],
                    _Run(run.info.run_id, run.info.status, epochs, run.data.metrics),
                )
            if not (token := page.token):
                return


def _create_database(file: Location) -> None:
    """Build it aside. MLflow cannot open a database whose creation was cut short."""
    if not file.exists():
        with tempfile.TemporaryDirectory() as folder, suppress(FileExistsError):
            MlflowClient(f"sqlite:///{folder}/{file.name}").search_experiments()
            file.write_bytes(Path(folder, file.name).read_bytes(), exclusive=True)


def _params(entry: Entry) -> list[Param]:
    return [Param(name, show(value)[:_LONGEST_VALUE]) for name, value in entry.params.items()]


def _tags(tags: Mapping[str, Any]) -> list[RunTag]:
    return [RunTag(name, str(value)[:_LONGEST_VALUE]) for name, value in tags.items()]
