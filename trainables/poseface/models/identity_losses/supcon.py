"""The supervised contrastive loss (Khosla et al., NeurIPS 2020), on scaled cosines."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from poseface.models.identity import PairLoss


class Loss(PairLoss):
    scale = 10.0

    def forward(self, features: Tensor, person: Tensor) -> Tensor:
        """Each face must pick the other faces of its person from among all others in the batch."""
        unit = normalize(features)
        itself = torch.eye(len(unit), dtype=torch.bool, device=unit.device)
        logits = (self.scale * unit @ unit.T).masked_fill(itself, -torch.inf)
        same = (person[:, None] == person) & ~itself
        return -(logits.log_softmax(1).where(same, 0).sum(1) / same.sum(1).clamp(min=1)).mean()
