"""Any timm model as a backbone."""

from difflib import get_close_matches
from typing import Any

import timm
import torch
from torch import Tensor, nn

from poseface.errors import InputError
from poseface.models.settings import PUBLISHED, BackboneSettings


class TimmModel(nn.Module):
    """Pooled features, from images in [-1, 1] whatever the model's own normalisation."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str, image_px: int, pretrained: bool, **options: Any) -> None:
        super().__init__()
        if not timm.is_model(name):
            raise InputError(f"timm has no model {name}. {_nearest(name)}")
        try:
            published = timm.get_pretrained_cfg(name)
            fixed = published and published.fixed_input_size
            sized: dict[str, Any] = {"img_size": image_px} if fixed else {}
            self.net = timm.create_model(name, pretrained, num_classes=0, **sized | options)
        except (OSError, RuntimeError, TypeError) as error:
            raise InputError(f"timm/{name} cannot be loaded: {error}") from error
        config: Any = self.net.pretrained_cfg
        self.register_buffer("mean", torch.tensor(config["mean"]).view(3, 1, 1) * 2 - 1)
        self.register_buffer("deviation", torch.tensor(config["std"]).view(3, 1, 1) * 2)

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.net((images - self.mean) / self.deviation)
        return features


def build(settings: BackboneSettings) -> nn.Module:
    options, name = dict(settings.backbone_args), settings.backbone.removeprefix("timm/")
    if settings.pretrained and settings.weights != PUBLISHED:
        options["pretrained_cfg_overlay"] = {"file": settings.weights, "custom_load": False}
    return TimmModel(name, settings.input_px, settings.pretrained, **options)


def _nearest(name: str) -> str:
    nearest = get_close_matches(name, timm.list_models(pretrained="." in name), n=1)
    return f"Did you mean timm/{nearest[0]}?" if nearest else "`timm.list_models()` lists them."
