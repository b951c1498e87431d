"""A model as plain data: a list of parts, each of which loads as a torch module.

The first part takes images, and each later one the output of the one before. Only loading a part
loads torch.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from poseface import plugins
from poseface.location import Location
from poseface.methods.settings import FirstStageSettings, SecondStageSettings
from poseface.models.settings import BackboneSettings

if TYPE_CHECKING:
    from torch import nn

    from poseface.methods.head import Start
    from poseface.methods.network import Network

SHAPE, HANDOVER = "network.json", "handover"
"""In a first stage's folder, beside its weights."""


class Part(Protocol):
    def load(self) -> "nn.Module": ...


@dataclass(frozen=True)
class Untrained:
    """The backbone as it starts: the `whole` of it, its `body` or its `last` layer."""

    backbone: BackboneSettings
    seed: int
    portion: str = "whole"

    def load(self) -> "nn.Module":
        from poseface.models.backbones import build_backbone

        return build_backbone(self.backbone, self.seed, self.portion)


@dataclass(frozen=True)
class Trunk:
    """What a first stage trained, up to its features. It follows any body that did not train."""

    backbone: BackboneSettings
    settings: FirstStageSettings
    folder: Location

    def load(self) -> "nn.Module":
        from poseface.models.weights import read_weights

        shape = (self.folder / SHAPE).read_json()
        net = network_of(self.backbone, self.settings, shape["features"], shape["people"])
        net.load_state_dict(read_weights(self.folder))
        return net.settled()


def network_of(
    backbone: BackboneSettings, settings: FirstStageSettings, features: int, people: int
) -> "Network":
    """Its weights are yet to be loaded."""
    from poseface.methods.network import Backbone
    from poseface.models.backbones import build_backbone

    portion = "last" if settings.is_cached(backbone) else "whole"
    blank = Backbone(
        build_backbone(backbone.with_(pretrained=False), 0, portion), features, backbone
    )
    net: Network = plugins.load(settings.NETWORK)(blank, people, settings, 0)
    return net


@dataclass(frozen=True)
class EmbeddingLayer:
    """From a first stage's features to its embeddings."""

    first_stage: Location

    def load(self) -> "nn.Module":
        return read_start(self.first_stage, seed=0).last_layer()


@dataclass(frozen=True)
class TrainedHead:
    """What a second stage trained, in the place of the first stage's `EmbeddingLayer`."""

    settings: SecondStageSettings
    first_stage: Location
    folder: Location
    seed: int

    def load(self) -> "nn.Module":
        from poseface.methods.head import build_head
        from poseface.models.weights import read_weights

        head = build_head(self.settings, read_start(self.first_stage, self.seed))
        head.load_state_dict(read_weights(self.folder))
        return in_units(head, self.unit())

    def unit(self) -> float:
        from poseface.models.weights import read_weights

        return float(read_weights(self.folder, "unit")["unit"])


def in_units(head: "nn.Module", unit: float) -> "nn.Module":
    """It divides its features by what they were divided by in training."""
    if unit != 1:
        head.register_forward_pre_hook(lambda _, inputs: inputs[0] / unit)
    return head


def read_start(first_stage: Location, seed: int) -> "Start":
    from poseface.methods.head import Start
    from poseface.models.weights import read_weights

    return Start(read_weights(first_stage, HANDOVER), seed)


@dataclass(frozen=True)
class Embedded:
    """A model on some faces: its first part's cached features, and its other parts."""

    features: Location
    parts: list[Part]


@dataclass(frozen=True)
class Fold:
    first_stage: Location
    validation: tuple[str, ...]
    features: Embedded | None
    """The first stage's, of the validation people."""
    pairs: Location | None
    """Likewise of the faces that a second stage trains on."""
