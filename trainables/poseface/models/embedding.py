"""The rich feature embedding and its branches (Peng et al., §3.2 and Figure 3)."""

from typing import NamedTuple

from torch import Tensor, nn

RICH = 512
IDENTITY = 256
NON_IDENTITY = 128
POSE = 7
LANDMARKS = 136


class Predictions(NamedTuple):
    logits: Tensor
    """[batch, people]"""
    pose: Tensor
    """[batch, 7]"""
    landmarks: Tensor
    """[batch, 136]"""


class EmbeddingNet(nn.Module):
    """`backbone` and `rich` are the trunk, θr. `identity` is θi and `non_identity` is θn."""

    def __init__(self, backbone: nn.Module, features: int, people: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.rich = nn.Sequential(nn.Linear(features, RICH, bias=False), nn.BatchNorm1d(RICH))
        self.identity = nn.Linear(RICH, IDENTITY)
        self.non_identity = nn.Linear(RICH, NON_IDENTITY)
        self.classifier = nn.Linear(IDENTITY, people, bias=False)
        self.pose = nn.Linear(NON_IDENTITY, POSE)
        self.landmarks = nn.Linear(NON_IDENTITY, LANDMARKS)

    def trunk(self, inputs: Tensor) -> Tensor:
        rich: Tensor = self.rich(self.backbone(inputs))
        return rich

    def forward(self, inputs: Tensor) -> Predictions:
        rich = self.trunk(inputs)
        non_identity = self.non_identity(rich)
        return Predictions(
            self.classifier(self.identity(rich)),
            self.pose(non_identity),
            self.landmarks(non_identity),
        )
