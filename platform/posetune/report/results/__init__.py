"""Collects `results.json` from what a run found."""

from collections.abc import Mapping, Sequence
from typing import Any

from posetune.report.probes import Column
from posetune.report.results.ablation import ablation_results
from posetune.report.results.frontal import frontal_results
from posetune.report.results.outcome import Outcome
from posetune.report.results.poses import pose_results
from posetune.study.pipeline import START
from posetune.study.plan import ArmName, Plan
from posetune.study.poses.arm import PoseArm


def collect(
    plan: Plan,
    outcomes: Sequence[Outcome],
    best: Outcome,
    failed: Mapping[ArmName, str],
    outer: Sequence[Sequence[Outcome]],
) -> dict[str, Any]:
    """All but what `common_results` gives. An ablation adds its variants to its best arm's."""
    is_of_poses = isinstance(best.arm, PoseArm)
    others = [fold[0] for fold in outer if not plan.ablation]
    results = pose_results(plan, best) if is_of_poses else frontal_results(plan, best, others)
    results["test"] |= {"digest": plan.test_digest}
    results |= {"kind": best.arm.KIND, "captures": plan.graph.captures}
    if tested := results["test"].get("models", {}).get(results["model"]["name"]):
        results["model"]["test"] = tested["mean"]
    if not plan.ablation:
        return results
    results.pop("sharp", None)
    if not is_of_poses:  # Its variants' seeds have these.
        del results["protocols"], results["validation"]
        del results["test"]["models"], results["test"]["differences"]
    results["model"] |= dict(zip(("variant", "seed"), best.arm.name, strict=True))
    return results | ablation_results(plan, plan.ablation, outcomes, best, failed, outer)


def probe_columns(plan: Plan, outcomes: Sequence[Outcome]) -> list[Column]:
    if plan.ablation:
        return [each.column for each in outcomes]
    (only,) = outcomes
    names = [*[START] * (only.start == START), *only.winner.held_out]
    return [(name, plan.graph.seed, only.test, name) for name in names]
