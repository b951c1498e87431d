"""Some models against one of them, and the verdicts in words."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from poseface.evaluation.seed_statistics import accuracies_over_seeds, compare
from poseface.evaluation.statistics import FEWEST_TEST_PEOPLE
from posetune.report.conclusion import counted, people_text
from posetune.report.probes import Hits

Variants = Mapping[str, Mapping[str, Any]]

_VERDICTS = {
    "better": "Better than {}",
    "worse": "Worse than {}",
    "equivalent": "Equivalent to {}",
    "inconclusive": "Inconclusive against {}",
}


def against(hits: Hits, baseline: str, margin: float, comparisons: int) -> dict[str, Any]:
    """Each one's accuracy over its seeds, and its difference over the seeds that both have."""
    theirs = hits.by_name.get(baseline, {})
    rows = {}
    for name, own in hits.by_name.items():
        both = sorted(own.keys() & theirs.keys()) if name != baseline else []
        paired = (np.array([side[seed] for seed in both]) for side in (own, theirs))
        rows[name] = {
            "test": accuracies_over_seeds(hits.probes, np.array(list(own.values()))),
            "against_baseline": compare(
                hits.probes, next(paired), next(paired), margin, comparisons
            )
            if both
            else None,
        }
    return rows


def _differences(variants: Variants) -> dict[str, Any]:
    return {n: v["against_baseline"] for n, v in variants.items() if v["against_baseline"]}


def verdicts(variants: Variants, baseline: str) -> Iterator[str]:
    differences = _differences(variants)
    for verdict, opening in _VERDICTS.items():
        named = [
            f"{n} ({d['gain']:+.3f})" for n, d in differences.items() if d["verdict"] == verdict
        ]
        if named:
            yield f"{opening.format(baseline)}: {'; '.join(named)}."


def conclusion(variants: Variants, baseline: str, people: int, synthetic: bool) -> str:
    who = people_text(people, synthetic, unseen=True)
    if not (base := variants[baseline]["test"]):
        return f"Nothing can be compared on the {who}: every seed of {baseline} failed."
    seeds = len(base["mean"]["by_seed"])
    sentences = [
        f"On {who}, with {counted(seeds, 'seed')}, {baseline} has rank-1 "
        f"{base['mean']['rank1']:.3f}."
    ]
    sentences += verdicts(variants, baseline)
    if failed := [f"{n} ({v['failed']})" for n, v in variants.items() if v.get("failed")]:
        sentences.append(f"Seeds failed in: {'; '.join(failed)}.")
    if any(difference["over"] == "people" for difference in _differences(variants).values()):
        sentences.append("With one seed, a verdict does not allow for the luck of training.")
    if people < FEWEST_TEST_PEOPLE:
        sentences.append(f"Nothing is recommended: that takes {FEWEST_TEST_PEOPLE} test people.")
    return " ".join(sentences)
