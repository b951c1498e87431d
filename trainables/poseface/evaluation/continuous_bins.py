"""Rank-1 as Peng et al. measure it on 300W-LP, whose yaw varies continuously.

A person's most frontal faces are the gallery. All their others are probes, so the first bin
starts at 0°.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from poseface.data.poses import BIN_DEG, degrees_of, is_frontal, pose_labels, yaw_bins
from poseface.evaluation.evidence import Evidence
from poseface.evaluation.identification import probes_of, thinned_gallery
from poseface.evaluation.matching import margins


def continuous_bins(evidence: Evidence) -> dict[str, Any]:
    labels, lineup, each = evidence.labels, evidence.lineup, evidence.settings.gallery_images
    yaw_deg = np.abs(degrees_of(labels, "yaw_deg"))
    if evidence.captures == "marked" or not lineup.is_scorable or not (yaw_deg % BIN_DEG > 0).any():
        return {}
    gallery = thinned_gallery(lineup, yaw_deg[lineup.gallery], each)
    spare = is_frontal(labels) & np.isin(lineup.person, lineup.person[gallery])
    spare[gallery] = False
    if evidence.captures == "separate":
        spare[lineup.gallery] = False
        spare &= np.array(labels["capture"].is_valid(), bool)
    probes = np.union1d(lineup.probes, np.flatnonzero(spare))
    bins = yaw_bins(pose_labels(labels).take(probes)).clip(min=BIN_DEG)
    lineup = replace(lineup, gallery=gallery, probes=probes, bins=bins)
    accuracies = probes_of(lineup).accuracies(margins(evidence.as_scored(probes), lineup) > 0)
    return {"continuous": {**accuracies, "gallery_images": each}}
