"""Writes a study's runs. Writing the same thing again changes nothing, so a resume just repeats."""

import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from mlflow.entities import Metric, Param, RunTag

from poseface.location import Location
from posetune.report.outputs import MODEL
from posetune.report.schema import Results
from posetune.report.text import as_markdown
from posetune.study.space import show
from posetune.tracking.addresses import artefact_root, is_shared_database, relocate
from posetune.tracking.database import open_client
from posetune.tracking.entries import Entry, rounded
from posetune.tracking.findings import (
    WINNER,
    ranked_trials,
    result_entries,
    study_metrics,
    study_tags,
)
from posetune.tracking.pages import (
    FOR_TRAINING,
    NOTE,
    TRIALS_COMPARED,
    groups_of,
    links,
    saved_views,
)
from posetune.tracking.server import retired_name

STUDY, _KEY, _EPOCHS = "posetune.study", "posetune.key", "posetune.epochs"
_BASIS = "posetune.basis"
_ENDED = ("FINISHED", "FAILED")
_LONGEST_VALUE = 6000
_EARLIER, _EARLIER_NAME = "earlier", " (earlier result "
_RESULTS = ("study", "trial", "variant", "gallery")
"""The kinds of run whose names are their own. Stages may share a title."""


@dataclass
class _Run:
    id: str
    status: str = "RUNNING"
    epochs: int = 0
    """How many steps were logged while it ran."""
    started_ms: int | None = None
    ended_ms: int | None = None


def every_page(search: Callable[..., Any]) -> Iterator[Any]:
    yield from (page := search())
    while page.token:
        yield from (page := search(page_token=page.token))


class StudyRuns:
    """One experiment a study name, one parent run a study, and one child a stage or trial."""

    def __init__(self, uri: str, storage: Location, study_id: str, parent: Entry) -> None:
        self._client = open_client(uri, storage)
        self._study_id, self._parent = study_id, parent
        # A server decides where artefacts go; a bare database would put them in the working folder.
        artefacts = None if uri.startswith("http") else artefact_root(storage)
        if is_shared_database(uri, storage):
            relocate(uri, storage, only=(parent.name, study_id))
        self._experiment = self._find_experiment(parent.name, artefacts)
        self._names: set[str] = set()
        self._runs = dict(self._find_runs())
        self._top = self._open(parent)
        self._client.log_batch(self._top.id, params=_params(parent.params))

    def ids(self) -> dict[str, str]:
        return {key: run.id for key, run in self._runs.items()}

    def has_ended(self, key: str) -> bool:
        return key in self._runs and self._runs[key].status in _ENDED

    def discard_if_stale(self, entry: Entry) -> None:
        """Delete the run of a trial or a stage that has been made again, as its times show."""
        if not (run := self._runs.get(entry.key)):
            return
        if run.status in _ENDED:
            is_stale = entry.status not in _ENDED or run.ended_ms != _end_ms(entry)
        else:  # A stage's start changes whenever it resumes.
            is_stale = entry.tags["kind"] == "trial" and run.started_ms != int(entry.started * 1000)
        if is_stale:
            self._client.delete_run(run.id)
            del self._runs[entry.key]

    def write(self, entry: Entry) -> None:
        """Each call to MLflow costs milliseconds, so none is made that would change nothing."""
        if self.has_ended(entry.key):
            return
        self._set_running(self._top)
        is_new, run = entry.key not in self._runs, self._open(entry)
        ends = entry.status in _ENDED
        # The same point with the same time stamp is stored once, even if a crash sends it twice.
        at = int(entry.started * 1000)
        points = [(step, row) for step, row in entry.curves.items() if step >= run.epochs]
        metrics = [
            Metric(name, rounded(name, value), at, step)
            for step, row in points
            for name, value in row.items()
        ]
        metrics += [
            Metric(name, rounded(name, value), at, 0) for name, value in entry.summary.items()
        ]
        metrics.sort(key=lambda metric: metric.key)
        if ends:
            for name, text in entry.files.items():
                self._client.log_text(run.id, text, name)
            tags = {} if is_new else entry.tags
            self._client.log_batch(run.id, metrics, _params(entry.params), _tags(tags))
            self._end(run, entry.status, _end_ms(entry))
            return
        self._set_running(run)
        if points or is_new:
            epochs = {_EPOCHS: len(entry.curves)}
            self._client.log_batch(run.id, metrics, _params(entry.params), _tags(epochs))
            run.epochs = len(entry.curves)

    def has_results(self, basis: str) -> bool:
        written = self._client.get_run(self._top.id).data.tags.get(_BASIS) == basis
        return written and bool(self._client.list_artifacts(self._top.id))

    def write_results(self, basis: str, results: Results, files: Mapping[str, bytes]) -> None:
        """The basis goes last, so that `has_results` holds only once everything is there."""
        from posetune.tracking.model import log_model

        for entry in (entries := result_entries(results)):
            self.write(entry)
        self._set_aside(but={entry.key for entry in entries})
        run = self._client.get_run(self._top.id)
        self._log_if_changed(study_metrics(results), run.data.metrics)
        with tempfile.TemporaryDirectory() as folder:
            for name, content in files.items():
                (Location(folder) / name).write_bytes(content)
            self._client.log_artifacts(self._top.id, folder)
        model_uri = log_model(self._client, run, files[MODEL], results)
        self._rank(results)

        groups = groups_of(results, entries, self.ids())
        said = as_markdown(results.conclusion)
        linked = links(groups, self._experiment, self._top.id)
        for tag in _tags(saved_views(groups) | {NOTE: f"{said}\n\n{linked}"}):
            self._client.set_experiment_tag(self._experiment, tag.key, tag.value)
        tags = study_tags(results) | {NOTE: f"{linked}\n\n{said}", "model_uri": model_uri}
        self._client.log_batch(self._top.id, tags=_tags(tags | {_BASIS: basis}))

    def _set_aside(self, but: set[str]) -> None:
        """An extended study's earlier variants and galleries stay, apart from the present ones."""
        for key in (key for key in self._runs if key.startswith(("variant-", "gallery-"))):
            run = self._client.get_run(self._runs[key].id)
            if (run.data.tags["kind"] == _EARLIER) == (key not in but):
                continue
            name = run.info.run_name.partition(_EARLIER_NAME)[0]
            tags = {"kind": key.partition("-")[0], "mlflow.runName": name}
            if key not in but:
                tags = {"kind": _EARLIER, "mlflow.runName": f"{name}{_EARLIER_NAME}{key[-6:]})"}
                tags |= {WINNER: "false"} if WINNER in run.data.tags else {}
            self._client.log_batch(run.info.run_id, tags=_tags(tags))

    def _rank(self, results: Results) -> None:
        """The best trials get their `place`, by which their table is sorted, despite any ties."""
        runs = (self._runs.get(f"trial-{number}") for number in ranked_trials(results))
        places = {run.id: place for place, run in enumerate(filter(None, runs), start=1)}
        own = f"tags.`{STUDY}` = '{self._study_id}' AND tags.kind = 'trial' AND metrics.place > 0"
        found = every_page(partial(self._client.search_runs, [self._experiment], own))
        before = {run.info.run_id: run.data.metrics["place"] for run in found}
        for run_id, place in places.items():
            if before.get(run_id) == place or (place > TRIALS_COMPARED and run_id not in before):
                continue
            tags = {WINNER: str(place == 1).lower()} if 1 in (place, before.get(run_id)) else {}
            self._client.log_batch(
                run_id, [Metric("place", place, int(time.time() * 1000), 0)], tags=_tags(tags)
            )

    def describe(self, words: str) -> None:
        """Until it has results, a study's description says what has become of it."""
        if _BASIS not in self._client.get_run(self._top.id).data.tags:
            self._client.set_tag(self._top.id, NOTE, as_markdown(words))

    def close(self, status: str) -> None:
        """End the parent, and any child that an interruption left running."""
        for run in self._runs.values():
            if run.status == "RUNNING" and run is not self._top:
                self._end(run, "KILLED")
        if self._top.status != status:
            self._end(self._top, status)

    def _log_if_changed(self, metrics: Mapping[str, float], latest: Mapping[str, float]) -> None:
        """An extended study's new figures go at the next step, so that the earlier ones stay."""
        if any(latest.get(name) != rounded(name, value) for name, value in metrics.items()):
            step, at = self._top.epochs, int(time.time() * 1000)
            points = [
                Metric(name, rounded(name, value), at, step) for name, value in metrics.items()
            ]
            self._client.log_batch(self._top.id, points, tags=_tags({_EPOCHS: step + 1}))

    def _set_running(self, run: _Run) -> None:
        if run.status != "RUNNING":
            self._client.update_run(run.id, "RUNNING")
            run.status = "RUNNING"

    def _end(self, run: _Run, status: str, at_ms: int | None = None) -> None:
        self._client.set_terminated(run.id, status, at_ms)
        run.status, run.ended_ms = status, at_ms

    def _open(self, entry: Entry) -> _Run:
        if entry.key not in self._runs:
            tags = {**self._parent.tags, **entry.tags, STUDY: self._study_id, _KEY: entry.key}
            if entry is not self._parent:
                tags["mlflow.parentRunId"] = self._top.id
            texts = {tag.key: tag.value for tag in _tags(tags)}
            at = int(entry.started * 1000)
            is_taken = entry.tags["kind"] not in _RESULTS and entry.name in self._names
            name = entry.name + f" {entry.key[-6:]}" * is_taken
            run_id = self._client.create_run(self._experiment, at, texts, name).info.run_id
            self._runs[entry.key] = _Run(run_id, started_ms=at)
            self._names.add(name)
        return self._runs[entry.key]

    def _find_experiment(self, name: str, artefacts: str | None) -> str:
        experiment = self._client.get_experiment_by_name(name)
        if experiment and experiment.lifecycle_stage == "active":
            return str(experiment.experiment_id)
        if experiment:  # Its name stays taken, and MLflow renames only what is not deleted.
            self._client.restore_experiment(number := experiment.experiment_id)
            try:
                self._client.rename_experiment(number, retired_name(name, number))
            finally:
                self._client.delete_experiment(number)
        return self._client.create_experiment(name, artefacts, FOR_TRAINING)

    def _find_runs(self) -> Iterable[tuple[str, _Run]]:
        own = f"tags.`{STUDY}` = '{self._study_id}'"
        for run in every_page(partial(self._client.search_runs, [self._experiment], own)):
            info, tags = run.info, run.data.tags
            epochs = int(tags.get(_EPOCHS, 0))
            self._names.add(info.run_name)
            yield tags[_KEY], _Run(info.run_id, info.status, epochs, info.start_time, info.end_time)


def _end_ms(entry: Entry) -> int:
    return int(entry.started * 1000) + int(1000 * (entry.seconds or 0))


def _params(params: Mapping[str, Any]) -> list[Param]:
    return [Param(name, show(value)[:_LONGEST_VALUE]) for name, value in params.items()]


def _tags(tags: Mapping[str, Any]) -> list[RunTag]:
    return [RunTag(name, str(value)[:_LONGEST_VALUE]) for name, value in tags.items()]
