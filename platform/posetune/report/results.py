"""What `results.json` says of a study of Peng et al.'s method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from poseface.evaluation.scores import Score
from poseface.evaluation.statistics import Probes
from poseface.location import Location
from posetune.report.conclusion import conclusion, recommendation
from posetune.report.schema import Results
from posetune.study.base_plan import BasePlan
from posetune.study.choice import Choice, Winner
from posetune.study.graph import MODELS
from posetune.study.plan import Plan
from posetune.study.trial import Trial

_COMPARISONS = (
    ("embedding", "untrained"),
    ("reconstruction", "embedding"),
    ("reconstruction", "untrained"),
)


@dataclass(frozen=True)
class Outcome:
    """What a finished run knows."""

    winner: Winner
    untrained: Score
    choice: Choice
    test: Location
    protocols: Sequence[Mapping[str, Any]]
    """By model, for each of the plan's `tested_names`."""
    looks: int


def collect_results(plan: Plan, outcome: Outcome) -> dict[str, Any]:
    best, split = outcome.winner.trial, plan.graph.split
    results: dict[str, Any] = {
        "kind": "reconstruction",
        "synthetic": plan.synthetic,
        "model": {"name": outcome.choice.model, "held_out_rank1": outcome.choice.held_out},
        "best": best_trial(best),
        "test": _test(plan, outcome),
        "protocols": {
            model: {
                n: found[model]
                for n, found in zip(plan.tested_names, outcome.protocols, strict=True)
            }
            for model in MODELS
        },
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
    }
    typed = Results.model_validate(results | {"settings": plan.study.flat()})
    return {"conclusion": conclusion(typed), "recommendation": recommendation(typed)} | results


def best_trial(trial: Trial) -> dict[str, Any]:
    return {
        "number": trial.number,
        "params": trial.params,
        "epoch": trial.best_epoch,
        "score": trial.score["rank1"],
        "score_is": "optimistic: the best of many trials and epochs, on validation people",
    }


def _test(plan: Plan, outcome: Outcome) -> dict[str, Any]:
    return {"looks": outcome.looks, "digest": plan.test_digest} | tested(
        plan, outcome.test, _COMPARISONS
    )


def tested(plan: BasePlan, test: Location, pairs: Sequence[tuple[str, str]]) -> dict[str, Any]:
    """The figures of the models in these comparisons, from a test stage's output."""
    table = pq.read_table((test / "probes.parquet").open())
    people, margin = plan.graph.split.test, plan.study.settings.report.margin
    probes = Probes(np.asarray(table["identity"]), np.asarray(table["bin_deg"]), len(people))
    models = [name for name in table.column_names if any(name in pair for pair in pairs)]
    hits = {model: np.asarray(table[model]) > 0 for model in models}
    return {
        "people": people,
        "models": {model: probes.accuracies(hits[model]) for model in models},
        "differences": [
            {"model": model, "against": against}
            | dict(probes.difference(hits[model], hits[against], margin))
            for model, against in pairs
        ],
    }
