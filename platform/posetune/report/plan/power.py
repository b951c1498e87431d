"""The smallest gain that a study's test can be expected to confirm, and what would lower it."""

from typing import Any

from poseface.evaluation.power import detectable_gain, people_to_detect
from posetune.study.outer import why_not_outer
from posetune.study.plan import Plan
from posetune.study.schema import RENDERED


def power(plan: Plan) -> dict[str, Any]:
    """Absent for a pose study, whose results say how many people would settle its answer."""
    split, settings = plan.graph.split, plan.study.settings
    if not (split.test and plan.common.probes_a_person):
        return {}
    each, margin = plan.common.probes_a_person, settings.report.margin
    people = sum(len(graph.tested) for graph in (plan.graph, *plan.outer))
    everyone, needed = len(split.test) + len(split.development), people_to_detect(margin, each)

    def with_people(count: int) -> float:
        return round(detectable_gain(count, round(count * each)), 3)

    advice = []
    if people < needed:
        if everyone > 1.5 * people and not (
            why_not_outer(plan.common, plan.audit["official_split"])
        ):
            advice.append(
                f"split.outer=true tests all {everyone} people, which lowers it to "
                f"{with_people(everyone):.3f}, at about {everyone / people:.0f} times the cost."
            )
        how = "Raise rendered.people" if settings.data[-1] == RENDERED else "Add people"
        advice.append(f"{how}: a gain of {margin:g} takes about {needed} test people.")
    return {
        "detectable_gain": with_people(people),
        "power": {"test_people": people, "people_for_the_margin": needed, "advice": advice},
    }
