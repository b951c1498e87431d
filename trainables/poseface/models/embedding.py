"""The rich feature embedding and its branches (Peng et al., §3.2 and Figure 3)."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor, nn
from torch.nn.functional import linear

RICH = 512
IDENTITY = 256
NON_IDENTITY = 128
POSE = 7
LANDMARKS = 136


class Predictions(NamedTuple):
    identity: Tensor
    """[batch, 256]"""
    scores: Tensor
    """[batch, people]"""
    pose: Tensor
    """[batch, 7]"""
    landmarks: Tensor
    """[batch, 136]"""


class EmbeddingNet(nn.Module):
    """`backbone` and `rich` are the trunk, θr. `identity` is θi and `non_identity` is θn.

    `score` compares identity features with the classifier's weights.
    """

    def __init__(
        self,
        backbone: nn.Module,
        features: int,
        people: int,
        score: Callable[[Tensor, Tensor], Tensor] = linear,
    ) -> None:
        super().__init__()
        self._score = score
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
        identity = self.identity(rich)
        return Predictions(
            identity,
            self._score(identity, self.classifier.weight),
            self.pose(non_identity),
            self.landmarks(non_identity),
        )
