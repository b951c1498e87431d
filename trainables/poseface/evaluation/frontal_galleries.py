"""Rank-1 by yaw under Peng et al.'s two protocols, which share one product of the embeddings.

P2 has every frontal face in the gallery. P1 draws a few of each person's, several times.
A table that marks its own gallery has only that one, in P2's place.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from poseface.evaluation.evidence import Evidence
from poseface.evaluation.identification import probes_of, thinned_gallery
from poseface.evaluation.matching import hits_by_gallery
from poseface.evaluation.statistics import Probes


def frontal_galleries(evidence: Evidence) -> dict[str, Any]:
    if not (lineup := evidence.lineup).is_scorable:
        return {}
    each, probes = evidence.settings.gallery_images, probes_of(lineup)
    frontal_faces = np.unique_counts(lineup.person[lineup.gallery]).counts
    is_own = evidence.captures == "marked"
    draws = evidence.settings.draws if frontal_faces.max() >= each and not is_own else 0
    keys = np.random.default_rng(evidence.seed).random((draws, len(lineup.gallery)))
    galleries = [thinned_gallery(lineup, own, each) for own in keys]
    hits = hits_by_gallery(evidence.as_scored(lineup.probes), lineup, galleries)
    accuracies, drawn = probes.accuracies(hits[0]), hits[1:]
    found: dict[str, Any] = {
        "rank1_by_abs_yaw": {end: own["rank1"] for end, own in accuracies["by_abs_yaw"].items()},
        "accuracies": accuracies,
        "left_out": len(evidence.labels) - len(lineup.gallery) - len(lineup.probes),
    }
    if is_own:
        found["distractors"] = probes.distractors
    if draws:
        by_yaw = {end: _over_draws(within, drawn[:, rows]) for end, rows, within in probes.by_bin()}
        found["p1"] = {
            "mean": _over_draws(probes, drawn),
            "by_abs_yaw": by_yaw,
            "draws": draws,
            "gallery_images": each,
            "people_with_fewer": int((frontal_faces < each).sum()),
        }
    return found


def _over_draws(probes: Probes, hits: NDArray[np.bool_]) -> dict[str, Any]:
    """`hits` is [draws, probes]."""
    deviation = np.std([probes.estimate(draw)[0] for draw in hits], ddof=1)
    return {**probes.accuracy(hits.mean(axis=0)), "deviation": float(deviation)}
