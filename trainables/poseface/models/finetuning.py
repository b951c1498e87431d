"""A recogniser as Ung et al. fine-tune it: a body, a last layer, and a centre for each person."""

import torch
from torch import Tensor, nn

from poseface.models.arcface import class_cosines
from poseface.models.backbones import build_backbone
from poseface.models.iresnet import IResNet
from poseface.models.settings import BackboneSettings


def cut(settings: BackboneSettings, seed: int) -> tuple[nn.Module, nn.Sequential]:
    """The body and the last layer, as they start. Only an iResNet has a last layer of its own."""
    backbone = build_backbone(settings, seed)
    if isinstance(backbone, IResNet):
        *body, linear, norm = backbone
        return nn.Sequential(*body), nn.Sequential(linear, norm)
    return backbone, nn.Sequential()


class FineTuningNet(nn.Module):
    """A body without a last layer gets one that starts by changing nothing."""

    def __init__(self, body: nn.Module, last: nn.Sequential, inputs: int, people: int) -> None:
        super().__init__()
        self.body = body
        self.last = last or nn.Sequential(_unchanging(inputs))
        features = len(self.last.get_parameter("0.bias"))
        self.centres = nn.Parameter(nn.init.xavier_uniform_(torch.empty(people, features)))

    def embed(self, inputs: Tensor) -> Tensor:
        embeddings: Tensor = self.last(self.body(inputs))
        return embeddings

    def forward(self, inputs: Tensor) -> Tensor:
        return class_cosines(self.embed(inputs), self.centres)


def _unchanging(features: int) -> nn.Linear:
    linear = nn.Linear(features, features)
    nn.init.eye_(linear.weight)
    nn.init.zeros_(linear.bias)
    return linear
