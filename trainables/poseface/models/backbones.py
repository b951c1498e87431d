"""Builds the trainable backbone that settings name."""

from pkgutil import resolve_name

import torch
from torch import Tensor, nn

from poseface import plugins
from poseface.errors import InputError
from poseface.models.iresnet import load_iresnet
from poseface.models.recogniser import model_file
from poseface.models.settings import BUILT_IN, BackboneSettings


def build_backbone(settings: BackboneSettings, seed: int) -> nn.Module:
    """The backbone as it starts: [batch, 3, H, W] in [-1, 1] to [batch, features].

    An ONNX recogniser is not torch's to run. Its backbone passes the recogniser's features on.
    """
    torch.manual_seed(seed)
    backbone = _build(settings)
    return _Symmetric(backbone) if settings.symmetric else backbone


class _Symmetric(nn.Module):
    def __init__(self, backbone: nn.Module) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.backbone(images)
        return features if self.training else (features + self.backbone(images.flip(3))) / 2


def _build(settings: BackboneSettings) -> nn.Module:
    if settings.frozen:
        return nn.Identity()
    if settings.backbone in BUILT_IN:
        backbone: nn.Module = resolve_name(BUILT_IN[settings.backbone])(settings)
        return backbone
    if plugins.is_plugin(settings.backbone):
        return _users_backbone(settings)
    if settings.is_file:
        return load_iresnet(model_file(settings.backbone), settings.input_px, settings)
    from poseface.models.timm_model import TimmModel  # timm takes seconds to import.

    name = settings.backbone.removeprefix("timm/")
    return TimmModel(name, settings.input_px, settings.pretrained)


def _users_backbone(settings: BackboneSettings) -> nn.Module:
    wanted = (
        f"The backbone {settings.backbone} must be a function from a side in pixels to a module"
    )
    make = plugins.load(settings.backbone)
    try:
        backbone = make(settings.input_px)
    except TypeError as error:
        raise InputError(f"{wanted}, but calling it failed: {error}") from error
    if not isinstance(backbone, nn.Module):
        raise InputError(f"{wanted}, but gave {type(backbone).__name__}.")
    feature_count(backbone, settings)
    return backbone


@torch.no_grad()
def feature_count(backbone: nn.Module, settings: BackboneSettings) -> int:
    side = settings.input_px
    try:
        features = backbone.eval()(torch.zeros(1, 3, side, side))
    except (AssertionError, RuntimeError) as error:
        raise InputError(f"{settings.backbone} cannot take {side} px images: {error}") from error
    if not isinstance(features, Tensor) or features.shape[:-1] != (1,):
        found = list(features.shape) if isinstance(features, Tensor) else type(features).__name__
        raise InputError(
            f"{settings.backbone} must give [batch, features], but for one image gave {found}."
        )
    return features.shape[1]


def to_input(pixels: Tensor) -> Tensor:
    """uint8 [batch, H, W, 3] to float [batch, 3, H, W] in [-1, 1], channels-last."""
    return pixels.permute(0, 3, 1, 2).float().div_(127.5).sub_(1)
