"""What a first-stage method is: a network, and the loss that trains it on single faces."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from poseface.models.identity import ClassLoss, IdentityLoss
from poseface.models.settings import BackboneSettings
from poseface.models.weights import Weights
from poseface.training.terms import Gather, Term, Terms


@dataclass(frozen=True)
class Targets:
    """The labels of a batch of faces. NaN is unknown."""

    person: Tensor
    """[batch]"""
    pose: Tensor
    """[batch, 7], each component with a mean of 0 and a standard deviation of 1."""
    landmarks: Tensor
    """[batch, 136], likewise."""
    loss: IdentityLoss
    gather: Gather
    prepared: tuple[Tensor, ...] = ()
    """What the network's `prepare` gave."""

    def identity_terms(self, weight: float, embeddings: Tensor, centres: Tensor) -> Terms:
        """The study's identity loss. Under a pair loss, the centres learn from another term."""
        scores = self.loss.scores(embeddings, centres)
        if isinstance(self.loss, ClassLoss):
            return {"identity": Term(weight, self.loss.checked(scores, self.person))}
        everyone = self.gather(embeddings.float()), self.gather(self.person)
        return {
            "identity": Term(weight, self.loss.checked(*everyone)),
            "classifier": Term(1, cross_entropy(scores.float(), self.person)),
        }


@dataclass(frozen=True)
class Backbone:
    """What a network is built on."""

    module: nn.Module
    """From the training's inputs, which are images or cached features, to [batch, features]."""
    features: int
    settings: BackboneSettings
    centres: Tensor | None = None
    """[people, features]: each one's mean direction under the backbone as it starts. Only a method
    that `NEEDS_CENTRES` gets them, and only to train."""


class Network(nn.Module, ABC):
    """Its `forward` gives the features that a second stage trains on."""

    def __init__(self, backbone: Backbone, people: int, settings: Any, seed: int) -> None:
        super().__init__()
        self.backbone, self.settings = backbone.module, settings

    def embed(self, features: Tensor) -> Tensor:
        """What faces are matched by."""
        return features

    def prepare(self, inputs: Tensor) -> tuple[Tensor, tuple[Tensor, ...]]:
        """A training batch's inputs as `forward` gets them, and any targets made from them."""
        return inputs, ()

    def settled(self) -> nn.Module:
        """Its `forward`, once training is over."""
        return self

    @abstractmethod
    def loss(self, features: Tensor, embeddings: Tensor, targets: Targets) -> Terms: ...

    @abstractmethod
    def handover(self) -> Weights:
        """What a second stage starts from.

        That is `classifier.weight`, the linear layer `identity` if that is what `embed` applies,
        and any other linear layers on the features.
        """


def unchanging(features: int) -> nn.Linear:
    """A layer that starts as the identity."""
    layer = nn.Linear(features, features)
    nn.init.eye_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
