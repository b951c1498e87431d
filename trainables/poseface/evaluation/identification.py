"""What the rank-1 protocols share."""

import numpy as np
from numpy.typing import NDArray

from poseface.evaluation.lineup import Lineup
from poseface.evaluation.statistics import Probes


def probes_of(lineup: Lineup) -> Probes:
    return Probes(lineup.person[lineup.probes], lineup.bins, lineup.gallery_people)


def thinned_gallery(lineup: Lineup, keys: NDArray[np.float64], each: int) -> NDArray[np.intp]:
    """The rows of each person's gallery faces with the lowest keys, of which each face has one."""
    rows = lineup.gallery[np.lexsort((keys, lineup.person[lineup.gallery]))]
    person = lineup.person[rows]
    place = np.arange(len(rows)) - np.searchsorted(person, person)
    return np.sort(rows[place < each])
