"""Opens what the second-stage trials on one set of first stages have in common."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray

from poseface.data.poses import measured_degrees
from poseface.data.table import Rows
from poseface.errors import InputError
from poseface.evaluation.lineup import RANK1, Scoring
from poseface.methods.model import HANDOVER, SHAPE, Fold
from poseface.models.settings import LossSettings
from poseface.models.weights import Weights, read_weights
from poseface.stages.artefacts import FeatureCache
from poseface.stages.mapped import FeatureRows, LinedUp
from poseface.training.pairs import PairSampler

_ANGLES = ("yaw_deg", "pitch_deg", "roll_deg")
_SIGNS = np.array([[1, 1, 1], [-1, 1, -1], [1, 1, 1]], np.float32)
"""Of the angles in each view."""
_ROWS_FOR_THE_UNIT = 4096


@dataclass(frozen=True)
class Training:
    """What one fold trains on."""

    handover: Weights
    pairs: PairSampler
    features: FeatureRows
    """Of the faces, then their mirrors, and then any distant views of them."""
    pose_deg: NDArray[np.float32]
    """[faces, 3]"""
    has_distant: bool = False

    def from_afar(self, rows: Rows) -> Rows:
        """The rows of these faces' distant views, if there are any."""
        return rows % len(self.pose_deg) + 2 * len(self.pose_deg) if self.has_distant else rows

    def poses(self, rows: Rows) -> NDArray[np.float32]:
        view, face = np.divmod(rows, len(self.pose_deg))
        return np.asarray(self.pose_deg[face] * _SIGNS[view])


@dataclass(frozen=True)
class Folds:
    training: Sequence[Training]
    validation: Sequence[LinedUp] = ()
    sharp: Sequence[LinedUp] = ()
    """Likewise with sharp probes, if those of `validation` are distant."""
    objective: str = RANK1
    loss: LossSettings = field(default_factory=LossSettings)
    """What the first stage trained with."""
    unit: float = 1
    """What features are divided by, so that a γ means the same after any first stage."""

    @classmethod
    def load(cls, folds: Sequence[Fold], scoring: Scoring | None, device: torch.device) -> "Folds":
        def lined_up(how: Scoring | None) -> list[LinedUp]:
            models = ((fold.features, fold.validation) for fold in folds)
            return [LinedUp(own, how, people, device) for own, people in models if own and how]

        training = [_training(fold, device) for fold in folds]
        sharp = scoring.with_(probe_px=None) if scoring and scoring.probe_px else None
        return cls(
            training,
            lined_up(scoring),
            lined_up(sharp),
            scoring.objective if scoring else RANK1,
            LossSettings(**(folds[0].first_stage / SHAPE).read_json()["loss"]),
            # Features that lead to an embedding layer come from batch norm, and have their unit.
            1 if "identity.weight" in training[0].handover else _size_of(training),
        )


def has_pairs(fold: Fold) -> bool:
    return bool(fold.pairs and fold.pairs.children(".arrow"))


def with_pairs(fold: Fold) -> Fold:
    if not has_pairs(fold):
        raise InputError(
            "A fold has no training person with both a frontal and a non-frontal face."
        )
    return fold


def _training(fold: Fold, device: torch.device) -> Training:
    assert fold.pairs
    labels = (cache := FeatureCache(fold.pairs)).labels
    pose_deg = np.stack([measured_degrees(labels, angle) for angle in _ANGLES], 1, dtype=np.float32)
    handover, features = read_weights(fold.first_stage, HANDOVER), FeatureRows(cache, device)
    return Training(handover, PairSampler(labels), features, pose_deg, cache.views > 2)


def _size_of(folds: Sequence[Training]) -> float:
    """The root mean square of the features of faces from all over each fold."""
    rows = (np.arange(0, n := len(own.pose_deg), 1 + n // _ROWS_FOR_THE_UNIT) for own in folds)
    squares = [own.features[r].float().square().mean() for own, r in zip(folds, rows, strict=True)]
    return float(torch.stack([each.cpu() for each in squares]).mean().sqrt())
