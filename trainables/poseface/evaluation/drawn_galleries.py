"""Rank-1 by yaw with a few random frontal faces a person: Peng et al.'s P1."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from poseface.evaluation.evidence import Evidence
from poseface.evaluation.identification import probes_of, thinned_gallery
from poseface.evaluation.matching import margins_by_gallery
from poseface.evaluation.statistics import Probes


def drawn_galleries(evidence: Evidence) -> dict[str, Any]:
    lineup, each, draws = evidence.lineup, evidence.settings.gallery_images, evidence.settings.draws
    frontal_faces = np.unique_counts(lineup.person[lineup.gallery]).counts
    if not lineup.is_scorable or frontal_faces.max() < each:
        return {}
    keys = np.random.default_rng(evidence.seed).random((draws, len(lineup.gallery)))
    galleries = [thinned_gallery(lineup, own, each) for own in keys]
    hits = margins_by_gallery(evidence.as_scored(lineup.probes), lineup, galleries) > 0
    probes = probes_of(lineup)
    by_yaw = {end: _over_draws(within, hits[:, rows]) for end, rows, within in probes.by_bin()}
    return {
        "p1": {
            "mean": _over_draws(probes, hits),
            "by_abs_yaw": by_yaw,
            "draws": draws,
            "gallery_images": each,
            "people_with_fewer": int((frontal_faces < each).sum()),
        }
    }


def _over_draws(probes: Probes, hits: NDArray[np.bool_]) -> dict[str, Any]:
    """`hits` is [draws, probes]."""
    deviation = np.std([probes.estimate(draw)[0] for draw in hits], ddof=1)
    return {**probes.accuracy(hits.mean(axis=0)), "deviation": float(deviation)}
