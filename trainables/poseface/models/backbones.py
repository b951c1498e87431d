"""Builds the trainable backbone that settings name."""

import torch
from torch import Tensor, nn

from poseface import plugins
from poseface.errors import InputError
from poseface.models.settings import BackboneSettings


def build_backbone(settings: BackboneSettings, seed: int, portion: str = "whole") -> nn.Module:
    """The backbone as it starts: [batch, 3, H, W] in [-1, 1] to [batch, features].

    `portion` may be its `body` or its `last` layer. A backbone without a last layer is all body.
    A frozen recogniser is not torch's to run, so its module passes the recogniser's features on.
    """
    torch.manual_seed(seed)
    if settings.frozen or (portion == "last" and not settings.has_last_layer):
        return nn.Identity()
    if plugins.is_plugin(name := settings.backbone):
        backbone = plugins.call(name, settings.backbone_args, settings.input_px)
        if not isinstance(backbone, nn.Module):
            raise InputError(
                f"The backbone {name}{plugins.where(plugins.load(name))} must be a function from "
                f"a side in pixels to a module, but gave {type(backbone).__name__}."
            )
        feature_count(backbone, settings)
    else:
        backbone = plugins.load(settings.builder)(settings)
    if portion != "whole" and settings.has_last_layer:
        layers = [*backbone.children()]
        return nn.Sequential(*(layers[:-2] if portion == "body" else layers[-2:]))
    return _Symmetric(backbone) if settings.symmetric else backbone


class _Symmetric(nn.Module):
    def __init__(self, backbone: nn.Module) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.backbone(images)
        return features if self.training else (features + self.backbone(images.flip(3))) / 2


@torch.no_grad()
def feature_count(backbone: nn.Module, settings: BackboneSettings) -> int:
    side = settings.input_px
    try:
        features = backbone.eval()(torch.zeros(1, 3, side, side))
    except (AssertionError, RuntimeError) as error:
        cause = plugins.blame(error) or error
        raise InputError(f"{settings.backbone} cannot take {side} px images: {cause}") from error
    if not isinstance(features, Tensor) or features.shape[:-1] != (1,):
        found = list(features.shape) if isinstance(features, Tensor) else type(features).__name__
        raise InputError(
            f"{settings.backbone} must give [batch, features], but for one image gave {found}."
        )
    return features.shape[1]


def to_input(pixels: Tensor) -> Tensor:
    """uint8 [batch, H, W, 3] to float [batch, 3, H, W] in [-1, 1], channels-last."""
    return pixels.permute(0, 3, 1, 2).float().div_(127.5).sub_(1)
