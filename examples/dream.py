"""A yaw-gated residual head, after DREAM (Cao et al., CVPR 2018).

    reconstruction: {method: "dream:Dream", method_args: {hidden: 256}}

It moves a turned face's embedding towards that of the person's frontal face. The paper's gate is
computed from a measured yaw. An exported model gets only an image, so this one learns its gate.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss

from poseface.methods.head import Head, Pairs, Start


def wanted_gate(yaw_deg: Tensor) -> Tensor:
    """Shut for a frontal face, half open at 45°, and open for a profile."""
    return torch.sigmoid(10 * (yaw_deg.abs() / 45 - 1))


class Dream(Head):
    def __init__(self, start: Start, hidden: int = 256) -> None:
        super().__init__()
        size = start.embedding_size
        self.embedding = start.embedding().requires_grad_(False)
        self.gate = nn.Linear(start.features, 1)
        last = nn.Linear(hidden, size)
        # With a residual of zero, training starts from the first stage's embedding.
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self.residual = nn.Sequential(nn.Linear(size, hidden), nn.PReLU(), last)

    def forward(self, features: Tensor) -> Tensor:
        plain: Tensor = self.embedding(features)
        gate = self.gate(features).sigmoid().detach()  # Only the yaw teaches it.
        return torch.addcmul(plain, gate, self.residual(plain))

    def loss(self, pairs: Pairs) -> dict[str, Tensor]:
        references, moved = pairs.references, self(pairs.peers)
        # Both faces of a pair always have a yaw.
        yaw_deg = torch.cat([pairs.reference_pose, pairs.peer_pose])[:, :1]
        logits = self.gate(torch.cat([references, pairs.peers]))
        return {
            "frontal": mse_loss(moved, self.embedding(references)),
            "gate": binary_cross_entropy_with_logits(logits, wanted_gate(yaw_deg)),
        }
