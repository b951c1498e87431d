"""Recognisers side by side on one table, paired probe by probe and pair by pair."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from poseface.errors import InputError
from poseface.evaluation.evidence import Evidence
from poseface.evaluation.identification import probes_of
from poseface.evaluation.matching import margins
from poseface.evaluation.seed_statistics import compare
from poseface.evaluation.statistics import FEWEST_TEST_PEOPLE, Probes
from poseface.evaluation.verification import JudgedList, judged_lists
from posetune.report.ablation.comparison import against, verdicts
from posetune.report.conclusion import people_text, with_caveats
from posetune.report.probes import Hits


@dataclass(frozen=True)
class Marked:
    """What one model got right."""

    probes: Probes | None
    hits: NDArray[np.bool_]
    lists: dict[str, JudgedList]

    @classmethod
    def of(cls, evidence: Evidence, model: str) -> Self:
        if not np.isfinite(evidence.views).all():
            raise InputError(f"The embeddings of {model} are not finite.")
        lineup, lists = evidence.lineup, judged_lists(evidence)
        if lineup.is_scorable:
            hits = margins(evidence.as_scored(lineup.probes), lineup) > 0
            return cls(probes_of(lineup), hits, lists)
        if not lists:
            raise InputError(
                "There is nothing to compare on: no probes, and no pair list with two folds and "
                "pairs of both kinds."
            )
        return cls(None, np.zeros(0, bool), lists)


def side_by_side(
    models: Mapping[str, Marked], baseline: str, margin: float, record: Mapping[str, Any]
) -> dict[str, Any]:
    """`record` says what was measured. Rank-1 is under `variants`, as it is for studies."""
    base, comparisons, sentences, variants = models[baseline], len(models) - 1, [], {}
    if trained := record["trained_on_the_table"]:
        sentences.append(
            f"{' and '.join(trained)} trained on this table, so only test people count."
        )
    if probes := base.probes:
        hits = Hits(probes, {name: {0: own.hits} for name, own in models.items()})
        variants = against(hits, baseline, margin, comparisons)
        who = people_text(people := len(np.unique(probes.person)), record["synthetic"])
        rank1 = variants[baseline]["test"]["mean"]["rank1"]
        sentences += [
            f"On {who}, {baseline} has rank-1 {rank1:.3f}.",
            *verdicts(variants, baseline),
        ]
        if people < FEWEST_TEST_PEOPLE:
            sentences.append(f"Nothing is recommended: that takes {FEWEST_TEST_PEOPLE} people.")
    verification = {
        title: _on_a_list(
            {name: own.lists[title] for name, own in models.items()}, baseline, margin
        )
        for title in base.lists
    }
    for title, rows in verification.items():
        accuracy = rows[baseline]["accuracy"]
        sentences.append(f"On the pairs of {title}, {baseline} has accuracy {accuracy:.4f}.")
        sentences += verdicts(rows, baseline)
    if side_px := record["shrink_px"]:
        sentences.append(f"The distance is simulated: probes are shrunk to {side_px} px.")
    return {
        "conclusion": with_caveats(" ".join(sentences), record["yaw_estimated"] and probes),
        "baseline": baseline,
        "margin": margin,
        "variants": variants,
        "verification": verification,
        **record,
    }


def _on_a_list(models: Mapping[str, JudgedList], baseline: str, margin: float) -> dict[str, Any]:
    """The folds are the sample, as people are for rank-1, and each counts alike."""
    base = models[baseline]
    pairs = Probes(base.folds, np.zeros_like(base.folds), 0)
    sizes = np.unique_counts(base.folds)
    weights = (sizes.counts.mean() / sizes.counts)[sizes.values.searchsorted(base.folds)]
    right = {name: (own.right * weights)[None] for name, own in models.items()}
    return {
        name: own.accuracy()
        | {
            "against_baseline": compare(
                pairs, right[name], right[baseline], margin, len(models) - 1
            )
            if name != baseline
            else None
        }
        for name, own in models.items()
    }
