"""Gathers `results.json`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from poseface.evaluation.scores import Score
from poseface.evaluation.statistics import Probes
from poseface.location import Location
from posetune.report.conclusion import conclusion, recommendation
from posetune.study.choice import Choice, Winner
from posetune.study.graph import MODELS
from posetune.study.plan import Plan
from posetune.study.search import Search
from posetune.study.trial import Trial
from posetune.versions import versions

FORMAT = 1
_COMPARISONS = (
    ("embedding", "untrained"),
    ("reconstruction", "embedding"),
    ("reconstruction", "untrained"),
)


@dataclass(frozen=True)
class Outcome:
    """What a finished run knows."""

    trials: Sequence[Trial]
    winner: Winner
    untrained: Score
    choice: Choice
    test: Location
    export: Location
    looks: int
    stages: dict[str, int]


def collect_results(plan: Plan, outcome: Outcome, run_ids: Mapping[str, str]) -> dict[str, Any]:
    best, split = outcome.winner.trial, plan.graph.split
    results: dict[str, Any] = {
        "format": FORMAT,
        "name": plan.study.settings.name,
        "synthetic": plan.synthetic,
        "model": {"name": outcome.choice.model, "held_out_rank1": outcome.choice.held_out},
        "best": {
            "number": best.number,
            "params": best.params,
            "epoch": best.best_epoch,
            "score": best.score["rank1"],
            "score_is": "optimistic: the best of many trials and epochs, on validation people",
        },
        "test": _test(plan, outcome),
        "validation": {
            "folds": split.folds,
            "probes": plan.validation_probes,
            "models": {
                "untrained": outcome.untrained,
                "embedding": best.history[0]["score"],
                "reconstruction": best.score,
            },
        },
        "captures": plan.graph.captures,
        "data": [asdict(source) for source in plan.sources],
        "audit": plan.audit,
        "space": {key: {value.kind: value.values} for key, value in plan.study.space.items()},
        "settings": plan.study.flat(),
        "importance": Search(plan.study, outcome.trials).importance(),
        "stages": outcome.stages,
        "versions": versions(),
        "mlflow_run_id": run_ids.get("study"),
        "trials": [_trial(trial, run_ids.get(f"trial-{trial.number}")) for trial in outcome.trials],
    }
    return {"conclusion": conclusion(results), "recommendation": recommendation(results)} | results


def _test(plan: Plan, outcome: Outcome) -> dict[str, Any]:
    table = pq.read_table((outcome.test / "probes.parquet").open())
    people = plan.graph.split.test
    probes = Probes(np.asarray(table["identity"]), np.asarray(table["bin_deg"]), len(people))
    hits: dict[str, Any] = {model: np.asarray(table[model]) > 0 for model in MODELS}
    margin = plan.study.settings.report.margin
    return {
        "looks": outcome.looks,
        "people": people,
        "models": {model: probes.accuracies(hits[model]) for model in MODELS},
        "differences": [
            {"model": model, "against": against}
            | dict(probes.difference(hits[model], hits[against], margin))
            for model, against in _COMPARISONS
        ],
    }


def _trial(trial: Trial, run_id: str | None) -> dict[str, Any]:
    return {
        "number": trial.number,
        "state": trial.state,
        "params": trial.params,
        "score": trial.score["rank1"] if trial.is_scored else None,
        "best_epoch": trial.best_epoch if trial.is_scored else None,
        "epochs": trial.epochs,
        "seconds": trial.seconds,
        "error": trial.error,
        "mlflow_run_id": run_id,
    }
