"""Rank-1 by yaw with every frontal face in the gallery: Peng et al.'s P2."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from poseface.evaluation.evidence import Evidence
from poseface.evaluation.lineup import Lineup
from poseface.evaluation.matching import margins
from poseface.evaluation.statistics import Probes


def whole_gallery(evidence: Evidence) -> dict[str, Any]:
    if not (lineup := evidence.lineup).is_scorable:
        return {}
    accuracies = probes_of(lineup).accuracies(hits_of(evidence, lineup))
    return {
        "rank1_by_abs_yaw": {end: each["rank1"] for end, each in accuracies["by_abs_yaw"].items()},
        "accuracies": accuracies,
        "left_out": len(evidence.labels) - len(lineup.gallery) - len(lineup.probes),
    }


def hits_of(evidence: Evidence, lineup: Lineup) -> NDArray[np.bool_]:
    return margins(evidence.as_scored(lineup.probes), lineup) > 0


def probes_of(lineup: Lineup) -> Probes:
    return Probes(lineup.person[lineup.probes], lineup.bins, lineup.gallery_people)


def thinned_gallery(lineup: Lineup, keys: NDArray[np.float64], each: int) -> NDArray[np.intp]:
    """The rows of each person's gallery faces with the lowest keys, of which each face has one."""
    rows = lineup.gallery[np.lexsort((keys, lineup.person[lineup.gallery]))]
    person = lineup.person[rows]
    place = np.arange(len(rows)) - np.searchsorted(person, person)
    return np.sort(rows[place < each])
