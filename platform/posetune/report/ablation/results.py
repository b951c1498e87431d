"""What `results.json` says of an ablation."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

from poseface.evaluation.statistics import FEWEST_TEST_PEOPLE
from poseface.location import Location
from posetune.report.ablation.comparison import against, conclusion
from posetune.report.conclusion import VIEWS_ARE_PROBES
from posetune.report.headlines import headlines
from posetune.report.probes import Column, Hits, stacked
from posetune.report.results import best_trial
from posetune.study.ablation.plan import AblationPlan, Arm
from posetune.study.choice import Choice, Winner


@dataclass(frozen=True)
class Tested:
    """An arm that came through."""

    winner: Winner
    folder: Location
    protocols: Sequence[Mapping[str, Any]]

    @property
    def model(self) -> str:
        """An ablation tests what the variant trained, even where a study would export less."""
        return "reconstruction" if self.winner.settings.reconstruction.epochs else "embedding"


def probe_columns(tested: Mapping[Arm, Tested]) -> list[Column]:
    return [(arm.variant, arm.seed, each.folder, each.model) for arm, each in tested.items()]


def collect_results(
    plan: AblationPlan,
    tested: Mapping[Arm, Tested],
    failed: Mapping[Arm, str],
    best: Arm,
    choice: Choice,
    looks: int,
) -> dict[str, Any]:
    study, people, common = plan.study, plan.graph.split.test, plan.arm(best)
    hits, margin = (
        Hits.of(stacked(probe_columns(tested)), len(people)),
        study.settings.report.margin,
    )
    rows = against(hits, study.baseline, margin, comparisons=len(study.variants) - 1)
    start = Hits.of(stacked([("", best.seed, tested[best].folder, "untrained")]), len(people))

    variants = {}
    for name in study.variants:
        arms = [arm for arm in plan.arms if arm.variant == name]
        seeds = [_seed(arm, tested.get(arm), failed.get(arm), common.tested_names) for arm in arms]
        complete = [seed for seed in seeds if seed["state"] == "complete"]
        variants[name] = rows.get(name, {"test": None, "against_baseline": None}) | {
            "changes": study.changes(name),
            "space": study.variants[name].written_space(),
            "failed": len(seeds) - len(complete),
            "validation_rank1": fmean(s["validation_rank1"] for s in complete)
            if complete
            else None,
            "figures": _over_seeds([headlines(seed["protocols"]) for seed in complete]),
            "seeds": seeds,
        }
    said = conclusion(variants, study.baseline, len(people), plan.synthetic)
    return {
        "conclusion": said + f" {VIEWS_ARE_PROBES}" * (common.graph.captures == "views"),
        "recommendation": best.variant if len(people) >= FEWEST_TEST_PEOPLE else None,
        "kind": "ablation",
        "baseline": study.baseline,
        "variants": variants,
        "untrained": against(start, "", margin, 1)[""]["test"],
        "model": {"name": choice.model, "held_out_rank1": choice.held_out, **best._asdict()},
        "best": best_trial(tested[best].winner.trial),
        "test": {"looks": looks, "people": people, "digest": common.test_digest},
        "captures": common.graph.captures,
    }


def _seed(arm: Arm, tested: Tested | None, error: str | None, names: list[str]) -> dict[str, Any]:
    if tested is None:
        return {"seed": arm.seed, "state": "failed", "error": error}
    trial, tables = tested.winner.trial, zip(names, tested.protocols, strict=True)
    return {
        "seed": arm.seed,
        "state": "complete",
        "trial": trial.number,
        "validation_rank1": trial.score["rank1"],
        "protocols": {name: found[tested.model] for name, found in tables},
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
