"""The multi-class N-pair loss (Sohn, NIPS 2016), on scaled cosines."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from poseface.models.identity import PairLoss


class Loss(PairLoss):
    scale = 10.0

    def forward(self, features: Tensor, person: Tensor) -> Tensor:
        """Each pair's first face must pick its own second face from among those of other people."""
        unit, person = normalize(features), person[::2]
        pair = torch.arange(len(person), device=person.device)
        same_person_elsewhere = (person[:, None] == person) & (pair[:, None] != pair)
        logits = self.scale * unit[::2] @ unit[1::2].T
        return cross_entropy(logits.masked_fill(same_person_elsewhere, -torch.inf), pair)
