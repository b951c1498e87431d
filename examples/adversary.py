"""An adversarial pose loss, by gradient reversal (Ganin and Lempitsky, ICML 2015).

    embedding.terms.adversary: {loss: "adversary:PoseAdversary", weight: 0.1}

A small network learns to tell the pose from the embedding. The gradient that it sends back is
reversed, so the embedding learns to hide the pose.
"""

from torch import Tensor, nn
from torch.nn.functional import normalize

UNIT_DEG = 45


def reverse_gradient(values: Tensor) -> Tensor:
    """The same values, whose gradient has the opposite sign."""
    return 2 * values.detach() - values


class PoseAdversary(nn.Module):
    def __init__(self, features: int, hidden: int = 64) -> None:
        super().__init__()
        self.guess = nn.Sequential(nn.Linear(features, hidden), nn.ReLU(), nn.Linear(hidden, 3))

    def forward(self, embeddings: Tensor, person: Tensor, pose_deg: Tensor) -> Tensor:
        """The mean squared error of the yaws, pitches and rolls that are known."""
        # Faces are matched by direction. Without this, the embedding could win by growing.
        guessed: Tensor = self.guess(reverse_gradient(normalize(embeddings)))
        known = ~pose_deg.isnan()
        errors = (guessed - pose_deg.nan_to_num() / UNIT_DEG) * known
        return errors.square().sum() / known.sum().clamp(min=1)
