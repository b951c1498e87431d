"""A recogniser, and a centre for each person."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from poseface.methods.finetuning import FineTuningSettings
from poseface.methods.network import Backbone, Network, Targets, unchanging
from poseface.models.weights import Weights
from poseface.training.terms import Terms


class FineTuningNet(Network):
    """A backbone without a last layer gets one that starts by changing nothing."""

    def __init__(
        self, backbone: Backbone, people: int, settings: FineTuningSettings, seed: int
    ) -> None:
        super().__init__(backbone, people, settings, seed)
        torch.manual_seed(seed)
        size = backbone.features if settings.embedding_size == "auto" else settings.embedding_size
        self.last = nn.Sequential()
        if settings.embedding_size != "auto":
            self.last.append(nn.Linear(backbone.features, size))
        elif not backbone.settings.has_last_layer:
            self.last.append(unchanging(size))
        self.classifier = nn.ParameterDict(
            {"weight": nn.init.xavier_uniform_(torch.empty(people, size))}
        )

    def forward(self, inputs: Tensor) -> Tensor:
        embeddings: Tensor = self.last(self.backbone(inputs))
        return embeddings

    def loss(self, features: Tensor, embeddings: Tensor, targets: Targets) -> Terms:
        return targets.identity_terms(1, embeddings, self.classifier["weight"])

    def handover(self) -> Weights:
        return {"classifier.weight": normalize(self.classifier["weight"])}
