"""Loads what the second-stage trials on one set of first stages have in common."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from poseface.data.poses import measured_degrees
from poseface.evaluation.lineup import RANK1, Lineup, Scoring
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
    """[folds, faces, then their mirrors and any distant views of them, features]"""
    pose_deg: Tensor
    """[the rows of `features`, 3]"""
    pairs: Sequence[PairSampler]
    lineups: Sequence[Lineup]
    scored: Tensor
    """[folds, the rows of the fold's lineup, features]"""
    sharp: Tensor | None = None
    """Likewise with sharp probes, if those of `scored` are distant."""
    objective: str = RANK1
    loss: LossSettings = field(default_factory=LossSettings)
    """What the first stage trained with."""
    unit: float = 1
    """What the features were divided by, so that a γ means the same after any first stage."""
    _features_in: dict[torch.dtype, Tensor] = field(default_factory=dict, init=False)

    def from_afar(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        """The rows of these faces' distant views, if there are any."""
        faces = len(self.pose_deg) // 3
        return rows % faces + 2 * faces if self.features.shape[1] > 2 * faces else rows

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
        features = torch.stack([own.views.flatten(0, 1) for own in cached])
        sharp = None
        if scoring and scoring.probe_px:
            near, both = scoring.with_(probe_px=None), zip(cached, folds, strict=True)
            sharp = pad_sequence(
                [own.lined_up(near, fold.validation)[0] for own, fold in both], True
            )
        scored = pad_sequence([own for own, _ in lined_up] or [features[0, :0]], True)
        # Features that lead to an embedding layer come from batch norm, and have their unit.
        is_normalised, near_views = (
            "identity.weight" in handovers[0],
            features[:, : 2 * len(labels)],
        )
        unit = 1 if is_normalised else float(near_views.square().mean().sqrt())
        pose = np.stack([measured_degrees(labels, angle) for angle in _ANGLES], axis=1)
        return cls(
            handovers,
            features.div_(unit).to(device),
            torch.tensor(np.concatenate([pose, pose * (-1, 1, -1), pose]), device=device).float(),
            [PairSampler(labels, trainees.rows(labels, fold.validation)) for fold in folds],
            [lineup for _, lineup in lined_up],
            scored.div_(unit).to(device),
            None if sharp is None else sharp.div_(unit).to(device),
            scoring.objective if scoring else RANK1,
            LossSettings(**(folds[0].first_stage / SHAPE).read_json()["loss"]),
            unit,
        )
