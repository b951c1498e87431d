"""What each MLflow run holds, as plain data.

MLflow's parallel coordinates open on the first three params by name, and the first metric logged.
So a trial's params are only the searched ones, and `best_rank1` goes ahead of its other metrics.
"""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from math import log10
from typing import Any

from poseface.evaluation.scores import Score
from posetune.report.headlines import headlines
from posetune.store.stages import StageRecord
from posetune.study.base_plan import short_hash
from posetune.study.schema import BaseStudy
from posetune.study.trial import Trial

_UNFIT = re.compile(r"[^\w-]+")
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
    first = len(curves) > 1  # A trial that does not reconstruct has only its start.
    best = accumulate((epoch["score"]["rank1"] for epoch in trial.history[first:]), max)
    for row, rank1 in zip(curves[first:], best, strict=True):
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
        metrics |= _accuracies(f"test/{model}", accuracies)
    for model, by_table in results.get("protocols", {}).items():
        metrics |= _named(f"test/{model}", headlines(by_table))
    return metrics


def variant_entries(results: Mapping[str, Any]) -> Iterator[Entry]:
    """A run for each variant of an ablation. One whose figures have changed gets another."""
    for name, variant in results.get("variants", {}).items():
        summary = _named("test", {key: own["mean"] for key, own in variant["figures"].items()})
        summary |= _accuracies("test", variant["test"]) if variant["test"] else {}
        difference = variant["against_baseline"] or {}
        summary |= {f"difference/{k}": v for k, v in difference.items() if isinstance(v, float)}
        yield Entry(
            key=f"variant-{short_hash([name, sorted(summary.items())])}",
            name=name,
            status="FINISHED" if variant["test"] else "FAILED",
            started=time.time(),
            params=variant["changes"] | {"variant": name, "seeds": len(variant["seeds"])},
            tags={"kind": "variant", "verdict": difference.get("verdict", "none")},
            summary=summary | {"failed_seeds": variant["failed"]},
        )


def _accuracies(prefix: str, accuracies: Mapping[str, Any]) -> dict[str, float]:
    mean = accuracies["mean"]
    metrics = {"rank1": mean["rank1"], "rank1_low": mean["low"], "rank1_high": mean["high"]}
    metrics |= {f"rank1_yaw{end:0>2}": a["rank1"] for end, a in accuracies["by_abs_yaw"].items()}
    return {f"{prefix}/{name}": value for name, value in metrics.items()}


def _named(prefix: str, figures: Mapping[str, float]) -> dict[str, float]:
    """MLflow takes few signs in a name."""
    return {f"{prefix}/{_UNFIT.sub('_', name)[-200:]}": value for name, value in figures.items()}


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
