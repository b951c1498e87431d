"""The triplet loss over every triplet in a batch. The margin is a distance between unit vectors."""

from torch import Tensor
from torch.nn.functional import normalize

from poseface.models.identity import PairLoss

_LEAST_SQUARED_DISTANCE = 1e-7
"""A distance's gradient is infinite at zero."""


class Loss(PairLoss):
    margin = 0.2
    faces_a_person = 4

    def forward(self, features: Tensor, person: Tensor) -> Tensor:
        """The mean is over the triplets that break the margin, so easy ones do not dilute it."""
        unit, same = normalize(features), person[:, None] == person
        distance = (2 - 2 * unit @ unit.T).clamp(min=_LEAST_SQUARED_DISTANCE).sqrt()
        anchor, positive = same.clone().fill_diagonal_(False).nonzero().unbind(1)
        excess = distance[anchor, positive, None] - distance[anchor] + self.margin
        excess = excess.relu().masked_fill(same[anchor], 0)
        return excess.sum() / excess.count_nonzero().clamp(min=1)
