"""What each MLflow run holds, as plain data.

MLflow's parallel coordinates open on the first three params by name, and the first metric logged.
So a trial's params are only the searched ones, and `best_rank1` goes ahead of its other metrics.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from math import log10
from typing import Any

from poseface.evaluation.scores import Score
from posetune.store.stages import StageRecord
from posetune.study.schema import BaseStudy
from posetune.study.trial import Trial

_STATUS = {"running": "RUNNING", "complete": "FINISHED", "pruned": "FINISHED", "failed": "FAILED"}


@dataclass(frozen=True)
class Entry:
    key: str
    """Unique within the study."""
    name: str
    status: str
    started: float
    seconds: float | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)
    curves: Sequence[Mapping[str, float]] = ()
    """Metrics for each epoch, from 0."""
    summary: Mapping[str, float] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    """Text artefacts by name."""


def trial_entry(study: BaseStudy[Any], trial: Trial) -> Entry:
    params: dict[str, Any] = {}
    for key, value in trial.params.items():
        name = key.removeprefix("reconstruction.")
        params[name] = value
        # A linear axis heaps a log-uniform setting at the bottom. The capital sorts first.
        if key in study.space and study.space[key].is_log:
            params[f"Log10 {name}"] = round(log10(float(value)), 3)
    curves = list(map(_epoch, trial.history))
    best = accumulate((epoch["score"]["rank1"] for epoch in trial.history[1:]), max)
    for row, rank1 in zip(curves[1:], best, strict=True):
        row["best_rank1"] = rank1
    summary = {}
    if trial.is_scored:
        summary = _by_yaw("best_rank1", trial.score) | {"epoch_of_best": trial.best_epoch}
    return Entry(
        key=f"trial-{trial.number}",
        name=f"trial {trial.number:03}",
        status=_STATUS[trial.state],
        started=trial.started,
        seconds=trial.seconds,
        params=params,
        tags={"kind": "trial", "state": trial.state}
        | ({"error": trial.error} if trial.error else {}),
        curves=curves,
        summary=summary,
        files={"trial.json": trial.model_dump_json(indent=1)},
    )


def stage_entry(key: str, kind: str, record: StageRecord) -> Entry:
    return Entry(
        key=key,
        name=record.title,
        status="FINISHED" if record.attempt else "RUNNING",
        started=record.started,
        seconds=record.seconds,
        params={f"stage.{name}": value for name, value in record.settings.items()},
        tags={"kind": kind},
        curves=list(map(_epoch, record.history)),
        files={"stage.json": record.model_dump_json(indent=1)},
    )


def study_metrics(results: Mapping[str, Any]) -> dict[str, float]:
    """The parent run's: the best validation score, and every test figure with its interval."""
    metrics = {"best_rank1": results["best"]["score"], "test/looks": results["test"]["looks"]}
    for side in ("gallery", "gallery_with_mirrors"):
        if choice := results.get(side, {}).get("choice"):
            metrics |= {f"{side}/poses": choice["size"], f"{side}/rank1": choice["test"]["rank1"]}
            metrics[f"{side}/rank1_low"] = choice["test"]["low"]
            metrics[f"{side}/rank1_high"] = choice["test"]["high"]
    if "gallery" in results:
        metrics["gallery/all_poses_rank1"] = results["gallery"]["all_poses"]["test"]["rank1"]
    for model, accuracies in results["test"].get("models", {}).items():
        bins = {f"_yaw{end:0>2}": value for end, value in accuracies["by_abs_yaw"].items()}
        for suffix, accuracy in ({"": accuracies["mean"]} | bins).items():
            metrics[f"test/{model}/rank1{suffix}"] = accuracy["rank1"]
        metrics[f"test/{model}/rank1_low"] = accuracies["mean"]["low"]
        metrics[f"test/{model}/rank1_high"] = accuracies["mean"]["high"]
    return metrics


def _epoch(record: Mapping[str, Any]) -> dict[str, float]:
    metrics = {f"loss/{name}": value for name, value in record.get("loss", {}).items()}
    if "learning_rate" in record:
        metrics["learning_rate"] = record["learning_rate"]
    if score := record.get("score"):
        metrics |= {"validation/rank1": score["rank1"], "validation/margin": score["margin"]}
        metrics |= _by_yaw("validation/rank1", score)
    return metrics


def _by_yaw(name: str, score: Score) -> dict[str, float]:
    return {f"{name}_yaw{end:0>2}": value for end, value in score["rank1_by_abs_yaw"].items()}
