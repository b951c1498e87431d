"""What the MLflow run of a stage or a trial holds, as plain data.

MLflow's parallel coordinates open on the first three params by name, and on the first metric. So a
trial's params are only the searched ones, and a name that should lead starts with a capital.
They mislabel an axis whose values share their first ten characters, as sets of poses do.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from math import log10
from typing import Any

from poseface.evaluation.scores import Score
from posetune.report.conclusion import short_key
from posetune.store.stages import StageRecord
from posetune.study.pipeline import idle_settings, why_idle
from posetune.study.space import show
from posetune.study.study import Study, flattened
from posetune.study.trial import Trial
from posetune.tracking.privacy import shareable_error

UNUSED = "unused"
_DIGITS = 4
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
    curves: Mapping[int, Mapping[str, float]] = field(default_factory=dict)
    """Metrics by step, which in training is the epoch."""
    summary: Mapping[str, float] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    """Text artefacts by name."""


def trial_entry(study: Study[Any], trial: Trial) -> Entry:
    trial = trial.with_(error=shareable_error(trial.error))
    params = _params(study, trial)
    tags = {"kind": "trial", "state": trial.state, "error": trial.error}
    tags["poses"] = params.pop("poses", None)
    curves = list(map(_epoch, trial.history))
    first = len(curves) > 1  # A trial that does not reconstruct has only its start.
    best = accumulate((epoch["score"]["rank1"] for epoch in trial.history[first:]), max)
    for row, rank1 in zip(curves[first:], best, strict=True):
        row["best_validation_rank1"] = rank1
    summary = {}
    if trial.is_scored:
        summary = _by_yaw("best_validation_rank1", trial.score) | {
            "epoch_of_best": trial.best_epoch
        }
        summary |= {"best_validation_objective": trial.value} if "objective" in trial.score else {}
        summary |= {f"cost/{study.cost or 'second'}": trial.cost} if trial.cost else {}
        summary |= {"network_epochs": trial.network_epochs} if trial.network_epochs else {}
    arm = ": {variant}, seed {seed}".format(**params) if "variant" in params else ""
    return Entry(
        key=f"trial-{trial.number}",
        name=f"trial {trial.number:03}{arm}",
        status=_STATUS[trial.state],
        started=trial.started,
        seconds=trial.seconds,
        params=params,
        tags={name: value for name, value in tags.items() if value} | _software(trial),
        curves=dict(enumerate(curves)),
        summary=summary,
        files={"trial.json": trial.model_dump_json(indent=1)},
    )


def _params(study: Study[Any], trial: Trial) -> dict[str, Any]:
    """Every trial has every searched setting, since MLflow's plots make up any that one lacks."""
    variants: dict[str, Study[Any]] = getattr(study, "variants", {"": study})
    own = variants.get(trial.params.get("variant", ""), study)
    space = {key: each for variant in variants.values() for key, each in variant.space.items()}
    values = dict(trial.params)
    if lacking := space.keys() - values.keys():
        fixed, idle = own.flat(), idle_settings(own.at(trial.params))
        values |= {
            k: UNUSED if k in own.space or why_idle(k, idle) else fixed.get(k, UNUSED)
            for k in lacking
        }
    params = {}
    for key, value in values.items():
        params[name := short_key(key)] = show(value, _DIGITS)
        # A linear axis heaps a log-uniform setting at the bottom.
        if key in space and space[key].is_log:
            is_positive = isinstance(value, int | float) and value > 0
            params[f"Log10 {name}"] = show(round(log10(value), 3)) if is_positive else UNUSED
    return params


def rounded(name: str, value: float) -> float:
    """A figure to four decimals, and a loss or a rate to four digits."""
    is_any_size = name.startswith(("loss/", "learning_rate")) or "objective" in name
    return float(f"{value:.{_DIGITS}g}") if is_any_size else round(value, _DIGITS) + 0.0


def stage_entry(key: str, kind: str, record: StageRecord, whose: str = "") -> Entry:
    return Entry(
        key=key,
        name=record.title + f" ({whose})" * bool(whose),
        status="FINISHED" if record.attempt or record.is_pruned else "RUNNING",
        started=record.started,
        seconds=record.seconds,
        params={f"stage.{name}": value for name, value in flattened(record.settings).items()},
        tags={"kind": kind} | _software(record) | ({"state": "pruned"} if record.is_pruned else {}),
        curves=dict(enumerate(map(_epoch, record.history))),
        files={"stage.json": record.model_dump_json(indent=1)},
    )


def version_tags(versions: Mapping[str, str]) -> dict[str, str]:
    return {f"version.{name}": version for name, version in versions.items()}


def _software(record: StageRecord | Trial) -> dict[str, str]:
    precision = {"precision": record.precision} if record.precision else {}
    return version_tags(record.versions) | precision


def _epoch(record: Mapping[str, Any]) -> dict[str, float]:
    metrics = {f"loss/{name}": value for name, value in record.get("loss", {}).items()}
    if "learning_rate" in record:
        metrics["learning_rate"] = record["learning_rate"]
    if score := record.get("score"):
        metrics |= {"validation/rank1": score["rank1"], "validation/margin": score["margin"]}
        metrics |= _by_yaw("validation/rank1", score)
        metrics |= {"validation/objective": score["objective"]} if "objective" in score else {}
    return metrics


def _by_yaw(name: str, score: Score) -> dict[str, float]:
    return {f"{name}_yaw{end:0>2}": value for end, value in score["rank1_by_abs_yaw"].items()}
