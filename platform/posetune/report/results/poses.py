"""What `results.json` says of a pose study."""

from typing import Any

from posetune.report.poses.conclusion import gallery_conclusion, training_conclusion
from posetune.report.results.outcome import Outcome
from posetune.study.plan import Plan
from posetune.study.poses.arm import ALL_POSES
from posetune.study.trial import Trial


def pose_results(plan: Plan, outcome: Outcome) -> dict[str, Any]:
    plain, mirrored = outcome.found["sets"]
    for found in (plain, mirrored):
        found["conclusion"] = gallery_conclusion(found, plan.synthetic, found is plain)
    step = (
        plain["estimate"]
        or plain["choice"]
        or max(plain["frontier"], key=lambda step: step["rank1"])
    )
    results: dict[str, Any] = {
        "conclusion": plain["conclusion"],
        "recommendation": plain["choice"] and plain["choice"]["text"],
        "model": {"name": outcome.winner.model},
        "best": {
            "params": {"poses": step["text"], "size": step["size"]},
            "score": step["rank1"],
            "score_is": "optimistic: the best of many gallery sets, over all probes",
        },
        "test": {"people": plan.graph.split.test},
        "gallery": plain,
        "gallery_with_mirrors": mirrored,
        "tables": next(iter(outcome.found["tables"]), []),
        "training": None,
    }
    if not (trial := outcome.winner.trial):
        return results
    (untrained, first, *second), head = (
        outcome.winner.pipeline.models,
        outcome.winner.pipeline.second,
    )
    results |= outcome.searched(
        [(first, ALL_POSES), (first, untrained), *((n, first) for n in second)]
    )
    results["training"] = {
        "front": [*map(_step, outcome.winner.front)],
        "folds": plan.graph.split.folds,
    }
    training = results | results["training"] | {"winner": _step(trial)}
    said = training_conclusion(training, plan.synthetic, head.method if head else "")
    return results | {"conclusion": f"{plain['conclusion']} {said}"}


def _step(trial: Trial) -> dict[str, Any]:
    return {"number": trial.number, "score": trial.score["rank1"]} | {
        key: trial.params[key] for key in ("poses", "size", "mirror")
    }
