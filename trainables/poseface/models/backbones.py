"""Builds the trainable backbone that settings name."""

import torch
from torch import Tensor, nn

from poseface.errors import InputError
from poseface.location import Location
from poseface.models.casia import casia_net
from poseface.models.iresnet import BLOCKS, IResNet, load_iresnet
from poseface.models.settings import BackboneSettings


def build_backbone(settings: BackboneSettings, seed: int) -> nn.Module:
    """The backbone as it starts: [batch, 3, H, W] in [-1, 1] to [batch, features]."""
    torch.manual_seed(seed)
    if settings.backbone == "casia":
        return casia_net(settings.width)
    if settings.is_file:
        return load_iresnet(Location.of(settings.backbone), settings.input_px)
    if settings.backbone.startswith("iresnet"):
        return IResNet(BLOCKS[int(settings.backbone.removeprefix("iresnet"))], settings.input_px)
    from poseface.models.timm_model import TimmModel  # timm takes seconds to import.

    name = settings.backbone.removeprefix("timm/")
    return TimmModel(name, settings.input_px, settings.pretrained)


@torch.no_grad()
def feature_count(backbone: nn.Module, settings: BackboneSettings) -> int:
    side = settings.input_px
    try:
        return int(backbone.eval()(torch.zeros(1, 3, side, side)).shape[1])
    except (AssertionError, RuntimeError) as error:
        raise InputError(f"{settings.backbone} cannot take {side} px images: {error}") from error


def to_input(pixels: Tensor) -> Tensor:
    """uint8 [batch, H, W, 3] to float [batch, 3, H, W] in [-1, 1], channels-last."""
    return pixels.permute(0, 3, 1, 2).float().div_(127.5).sub_(1)
