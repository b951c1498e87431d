"""Loads what the second-stage trials on one set of first stages have in common."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from poseface.data.poses import measured_degrees
from poseface.evaluation.lineup import Lineup, Scoring
from poseface.methods.model import HANDOVER, SHAPE, Fold
from poseface.models.settings import LossSettings
from poseface.models.weights import Weights, read_weights
from poseface.stages.artefacts import read_features
from poseface.training.pairs import PairSampler
from poseface.training.trainees import Trainees

_ANGLES = ("yaw_deg", "pitch_deg", "roll_deg")


@dataclass(frozen=True)
class Folds:
    """Every fold holds the same faces."""

    handovers: Sequence[Weights]
    features: Tensor
    """[folds, faces and then their mirrors, features]"""
    pose_deg: Tensor
    """[faces and then their mirrors, 3]"""
    pairs: Sequence[PairSampler]
    lineups: Sequence[Lineup]
    scored: Tensor
    """[folds, the rows of the fold's lineup, features]"""
    loss: LossSettings = field(default_factory=LossSettings)
    """What the first stage trained with."""
    unit: float = 1
    """What the features were divided by, so that a γ means the same after any first stage."""
    _features_in: dict[torch.dtype, Tensor] = field(default_factory=dict, init=False)

    def features_in(self, dtype: torch.dtype) -> Tensor:
        if dtype not in self._features_in:
            self._features_in[dtype] = self.features.to(dtype)
        return self._features_in[dtype]

    @classmethod
    def load(
        cls,
        folds: Sequence[Fold],
        trainees: Trainees,
        scoring: Scoring | None,
        device: torch.device,
    ) -> "Folds":
        cached = [read_features(fold.features) for fold in folds]
        labels, both = cached[0].labels, zip(cached, folds, strict=True)
        lined_up = [own.lined_up(scoring, fold.validation) for own, fold in both] if scoring else []
        handovers = [read_weights(fold.first_stage, HANDOVER) for fold in folds]
        features = torch.stack([own.views[:2].flatten(0, 1) for own in cached])
        scored = pad_sequence([own for own, _ in lined_up] or [features[0, :0]], True)
        # Features that lead to an embedding layer come from batch norm, and have their unit.
        unit = 1 if "identity.weight" in handovers[0] else float(features.square().mean().sqrt())
        pose = np.stack([measured_degrees(labels, angle) for angle in _ANGLES], axis=1)
        return cls(
            handovers,
            features.div_(unit).to(device),
            torch.tensor(np.concatenate([pose, pose * (-1, 1, -1)]), device=device).float(),
            [PairSampler(labels, trainees.rows(labels, fold.validation)) for fold in folds],
            [lineup for _, lineup in lined_up],
            scored.div_(unit).to(device),
            LossSettings(**(folds[0].first_stage / SHAPE).read_json()["loss"]),
            unit,
        )
