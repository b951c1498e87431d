"""What a second-stage method is: a head on cached features, and its loss on pairs of faces."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from poseface import plugins
from poseface.errors import InputError
from poseface.methods.network import unchanging
from poseface.methods.settings import SecondStageSettings
from poseface.models.weights import Weights, under
from poseface.training.stacking import rows_of
from poseface.training.terms import Term


@dataclass(frozen=True)
class Start:
    """What the first stage hands over."""

    weights: Weights
    seed: int

    @property
    def features(self) -> int:
        """The width of the cached features, which a head takes."""
        return self.weights.get("identity.weight", self.weights["classifier.weight"]).shape[1]

    @property
    def embedding_size(self) -> int:
        return self.weights["classifier.weight"].shape[1]

    def embedding(self) -> nn.Linear:
        """A new copy of the first stage's layer from features to embeddings."""
        if "identity.weight" in self.weights:
            return self.layer("identity", self.embedding_size)
        with torch.random.fork_rng(devices=[]):
            return unchanging(self.features)

    def last_layer(self) -> nn.Module:
        """The same, or nothing where the features are the embeddings."""
        return self.embedding() if "identity.weight" in self.weights else nn.Identity()

    def layer(self, name: str, outputs: int) -> nn.Linear:
        """The first stage's linear layer of this name, or a random one if it has none."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.seed)
            layer = nn.Linear(self.features, outputs)
        if own := under(f"{name}.", self.weights):
            layer.load_state_dict(own)
        return layer


@dataclass(frozen=True)
class Pairs:
    """A batch of pairs, each a near-frontal reference and a non-frontal peer of one person."""

    distinct_references: Tensor
    """[references, features]. A person's pairs share one, which then need be computed only once."""
    which: Tensor
    """[pairs]: the row of each pair's reference."""
    peers: Tensor
    """[pairs, features]"""
    person: Tensor
    """[pairs]"""
    reference_pose: Tensor
    peer_pose: Tensor
    """[pairs, 3]: yaw, pitch and roll in degrees, and NaN where unknown."""
    identity_loss: Callable[[Tensor, Tensor], Tensor]
    """The study's, from the references' embeddings and the peers'. The classifier stays fixed."""

    @property
    def references(self) -> Tensor:
        """[pairs, features]"""
        return self.spread(self.distinct_references)

    def spread(self, values: Tensor) -> Tensor:
        """From a row for each distinct reference to a row for each pair."""
        return rows_of(values, self.which)


class Head(nn.Module, ABC):
    """Its constructor takes a `Start`, and then the study's `method_args` by keyword.

    Its `forward` maps [batch, features] to embeddings. That alone is scored and exported.
    """

    stackable: ClassVar[bool] = False
    """Lets a trial's folds train as one model, which is faster. The head may then hold only linear
    layers, and every tensor that it gets and gives has a leading axis of folds."""

    @abstractmethod
    def loss(self, pairs: Pairs) -> Mapping[str, Term | Tensor]:
        """Each term's mean over the pairs, by name. A bare tensor has a weight of 1."""


class ClosedForm(Head):
    """A head that is solved for, and takes no steps."""

    @abstractmethod
    def solve(self, references: Tensor, peers: Tensor, person: Tensor) -> None:
        """From the features of up to 16,384 pairs, [pairs, features]."""

    def loss(self, pairs: Pairs) -> Mapping[str, Term | Tensor]:
        return {}


def build_head(settings: SecondStageSettings, start: Start) -> Head:
    kind = plugins.load(name := settings.head_class)
    if not (isinstance(kind, type) and issubclass(kind, Head)) or kind.__abstractmethods__:
        raise InputError(
            f"The method {name}{plugins.where(kind)} must be a subclass of Head, from {__name__}, "
            "that defines forward and loss."
        )
    torch.manual_seed(start.seed)
    head: Head = plugins.call(name, settings.head_arguments(), start)
    return head
