"""Rank-1 identification by yaw over a whole table."""

from typing import Any

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray

from poseface.evaluation.lineup import Lineup
from poseface.evaluation.matching import margins
from poseface.evaluation.statistics import Probes


def identify(embeddings: NDArray[np.float32], labels: pa.Table, lineup: Lineup) -> dict[str, Any]:
    hits = margins(torch.from_numpy(embeddings), lineup) > 0
    probes = Probes(lineup.person[lineup.probes], lineup.bins, lineup.gallery_people)
    accuracies = probes.accuracies(hits)
    return {
        "rank1_by_abs_yaw": {end: each["rank1"] for end, each in accuracies["by_abs_yaw"].items()},
        "accuracies": accuracies,
        "left_out": len(labels) - len(lineup.gallery) - len(lineup.probes),
    }
