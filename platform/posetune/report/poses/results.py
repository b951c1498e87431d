"""What `results.json` says of a pose study."""

from collections.abc import Sequence
from typing import Any

from poseface.location import Location
from posetune.report.poses.conclusion import gallery_conclusion, training_conclusion
from posetune.report.results import best_trial, tested
from posetune.study.poses.choice import SetChoice
from posetune.study.poses.plan import PosePlan
from posetune.study.trial import Trial


def collect_results(
    plan: PosePlan,
    sets: Sequence[dict[str, Any]],
    tables: list[dict[str, Any]],
    training: dict[str, Any] | None,
    looks: int,
) -> dict[str, Any]:
    """`sets` is the count of gallery sets without mirrors, and with them."""
    plain, mirrored = sets
    for found in sets:
        found["conclusion"] = gallery_conclusion(found, plan.synthetic)
    step = plain["choice"] or max(plain["frontier"], key=lambda step: step["rank1"])
    results: dict[str, Any] = {
        "conclusion": plain["conclusion"],
        "recommendation": plain["choice"] and plain["choice"]["text"],
        "kind": "poses",
        "model": {"name": "untrained"},
        "best": {
            "params": {"poses": step["text"], "size": step["size"]},
            "score": step["rank1"],
            "score_is": "optimistic: the best of many gallery sets, over all probes",
        },
        "test": {"looks": looks, "people": plan.graph.split.test},
        "captures": plan.graph.protocol.captures,
        "gallery": plain,
        "gallery_with_mirrors": mirrored,
        "tables": tables,
        "training": None,
    }
    if training is None:
        return results
    return results | {
        "conclusion": f"{plain['conclusion']} {training_conclusion(training, plan.synthetic)}",
        "model": training["model"],
        "best": training["best"],
        "test": {"looks": looks} | training["test"],
        "training": {key: training[key] for key in ("front", "folds")},
    }


def training_results(plan: PosePlan, choice: SetChoice, test: Location) -> dict[str, Any]:
    winner = choice.winner
    pairs = [("finetuned", "all_poses"), ("finetuned", "untrained")]
    pairs += [("reconstruction", "finetuned")] * (winner.best_epoch > 1)
    return {
        "winner": _step(winner),
        "front": list(map(_step, choice.front)),
        "folds": plan.graph.split.folds,
        "model": {"name": choice.model, "held_out_rank1": choice.held_out},
        "best": best_trial(winner),
        "test": tested(plan, test, pairs),
    }


def _step(trial: Trial) -> dict[str, Any]:
    return {"number": trial.number, "score": trial.score["rank1"]} | {
        key: trial.params[key] for key in ("poses", "size", "mirror")
    }
