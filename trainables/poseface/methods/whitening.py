"""Centring and within-person whitening (WCCN), a second-stage method in closed form."""

import torch
from torch import Tensor

from poseface.methods.head import ClosedForm, Start


class Whitening(ClosedForm):
    """It shrinks the directions in which a person's peers differ from their frontal faces.

    With d those differences and S their covariance, y = (x − μ)(I + α S / mean eigenvalue)^(−1/2).
    """

    def __init__(self, start: Start, alpha: float = 1.0) -> None:
        super().__init__()
        self.alpha, self.layer = alpha, start.embedding()

    def forward(self, features: Tensor) -> Tensor:
        embeddings: Tensor = self.layer(features)
        return embeddings

    def solve(self, references: Tensor, peers: Tensor, person: Tensor) -> None:
        references, peers = self(references).double(), self(peers).double()
        sums = references.new_zeros(int(person.max()) + 1, references.shape[1])
        sums.index_add_(0, person, references)
        differences = peers - sums[person] / person.bincount()[person, None]
        spread, directions = torch.linalg.eigh(differences.T @ differences)
        shrink = (1 + self.alpha * spread.clamp(min=0) / spread.mean().clamp(min=1e-30)).rsqrt()
        matrix, mean = (directions * shrink) @ directions.T, torch.cat([references, peers]).mean(0)
        self.layer.weight.copy_(matrix @ self.layer.weight.double())
        self.layer.bias.copy_(matrix @ (self.layer.bias.double() - mean))
