"""What `results.json` says of an ablation's variants."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

from poseface.evaluation.statistics import FEWEST_TEST_PEOPLE
from posetune.report.ablation.comparison import against, conclusion
from posetune.report.conclusion import VIEWS_ARE_PROBES, short_key
from posetune.report.headlines import headlines
from posetune.report.probes import Hits, stacked
from posetune.report.results.outcome import Outcome
from posetune.report.text import assignments
from posetune.study.ablation.schema import Ablation
from posetune.study.pipeline import UNTRAINED
from posetune.study.plan import ArmName, Plan


def ablation_results(
    plan: Plan,
    study: Ablation,
    outcomes: Sequence[Outcome],
    best: Outcome,
    failed: Mapping[ArmName, str],
    outer: Sequence[Sequence[Outcome]],
) -> dict[str, Any]:
    """With `outer` folds, rank-1 and the verdicts are over everyone, for the arms that all have."""
    people, margin = len(plan.graph.tested), study.settings.report.margin
    folds = [outcomes, *outer]
    whole = set.intersection(*({each.arm.name for each in fold} for fold in folds))
    columns = [each.column for fold in folds for each in fold if each.arm.name in whole]
    hits = Hits.of(stacked(columns), people)
    rows = against(hits, study.baseline, margin, comparisons=len(study.variants) - 1)
    starts = [best, *(fold[0] for fold in outer)]
    start = Hits.of(stacked([("", 0, each.test, UNTRAINED) for each in starts]), people)
    tested = {each.arm.name: each for each in outcomes}

    variants = {}
    for name, variant in plan.variants.items():
        arms = [arm.name for arm in plan.arms if arm.variant == name]
        seeds: list[Any] = [
            {"seed": arm[1]} | _seed(tested.get(arm), failed.get(arm)) for arm in arms
        ]
        complete = [seed for seed in seeds if seed["state"] == "complete"]
        scores = [seed["validation_rank1"] for seed in complete if seed["trial"] is not None]
        variants[name] = rows.get(name, {"test": None, "against_baseline": None}) | {
            "changes": study.changes(name),
            "space": variant.study.written_space(),
            "failed": len(seeds) - len(complete),
            "validation_rank1": fmean(scores) if scores else None,
            "figures": _over_seeds([headlines(seed["protocols"]) for seed in complete]),
            "seeds": seeds,
        }
    people = len(set(hits.probes.person))
    said = conclusion(variants, study.baseline, people, plan.synthetic)
    if best.winner.trial:
        own = {
            short_key(k): v
            for k, v in best.winner.trial.params.items()
            if k in best.arm.study.space
        }
        said += (
            f" model.onnx is from the variant {best.arm.variant}, which was best on validation"
            f"{f' ({assignments(own, 3)})' * bool(own)}."
        )
    if any(
        v["against_baseline"] and v["against_baseline"]["verdict"] == "inconclusive"
        for v in variants.values()
    ):
        said += " More ablation.seeds or test people would settle what is inconclusive."
    is_chosen = best.winner.trial and people >= FEWEST_TEST_PEOPLE
    return {
        "conclusion": said + f" {VIEWS_ARE_PROBES}" * (plan.graph.captures == "views"),
        "recommendation": best.arm.variant if is_chosen else None,
        "kind": "ablation",
        "baseline": study.baseline,
        "variants": variants,
        "untrained": against(start, "", margin, 1)[""]["test"],
    } | ({"outer": {"folds": len(folds), "people": people}} if outer else {})


def _seed(outcome: Outcome | None, error: str | None) -> dict[str, Any]:
    if outcome is None:
        return {"state": "failed", "error": error}
    trial = outcome.winner.trial
    return {
        "state": "complete",
        "trial": trial and trial.number,
        "params": trial.params if trial else {},
        "validation_rank1": trial and trial.score["rank1"],
        "protocols": outcome.protocols(outcome.winner.last_model),
    }


def _over_seeds(seeds: Sequence[Mapping[str, float]]) -> dict[str, Any]:
    values = defaultdict(list)
    for figures in seeds:
        for name, value in figures.items():
            values[name].append(value)
    return {
        name: {"mean": fmean(own), "deviation": stdev(own) if len(own) > 1 else None}
        for name, own in values.items()
    }
