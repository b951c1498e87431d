"""What `results.json` says of a study with a frontal gallery."""

from collections.abc import Sequence
from typing import Any

from posetune.report.conclusion import conclusion, recommendation
from posetune.report.results.gain import gain_results
from posetune.report.results.outcome import Outcome
from posetune.report.schema import Results
from posetune.study.frontal.arm import FrontalArm
from posetune.study.pipeline import START
from posetune.study.plan import Plan


def frontal_results(plan: Plan, outcome: Outcome, outer: Sequence[Outcome]) -> dict[str, Any]:
    arm, winner, models = outcome.arm, outcome.winner, outcome.winner.pipeline.models
    assert isinstance(arm, FrontalArm)
    assert winner.trial
    pairs = [(model, other) for n, model in enumerate(models) for other in models[:n][::-1]]
    pairs += [(model, START) for model in models[1:] if outcome.start == START]
    scores = winner.untrained, winner.trial.history[0]["score"], winner.trial.score
    results = outcome.searched(pairs) | {
        "synthetic": plan.synthetic,
        "protocols": {model: outcome.protocols(model) for model in models},
        "validation": {
            "folds": arm.graph.split.folds,
            "probes": arm.validation_probes,
            "models": dict(zip(models, scores, strict=False)),
        },
        "captures": arm.graph.captures,
        "objective": arm.study.settings.search.objective,
    }
    results |= gain_results([outcome, *outer])
    if cost := arm.study.cost:
        results["pareto"] = {"cost": cost, "trials": [trial.number for trial in winner.front]}
    typed = Results.model_validate(results | {"settings": arm.study.flat()})
    return {"conclusion": conclusion(typed), "recommendation": recommendation(typed)} | results
