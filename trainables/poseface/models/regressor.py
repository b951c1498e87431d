"""The network that reads equation 1's parameters off a face: §4 of Peng et al.

It is VGG16 with batch norm, with a stride-2 convolution wherever VGG16 pools.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

HEADS = (30, 29, 7)
"""Identity, expression, and pose: yaw, pitch, roll, x, y, z and scale."""

_BLOCKS = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))
_FEWEST_CHANNELS = 16
_HIDDEN = 1024
_IMAGENET = "vgg16_bn.tv_in1k"


class Parameters(NamedTuple):
    """Each [batch, its head's size], normalised by the labels' mean and deviation."""

    identity: Tensor
    expression: Tensor
    pose: Tensor


class Regressor(nn.Module):
    """Takes [batch, 3, side, side] in [-1, 1]. `width` multiplies the convolutions' channels."""

    mean: Tensor
    deviation: Tensor
    """Of the 66 labels. Both are NaN for one that was never known."""
    pixel_mean: Tensor
    pixel_deviation: Tensor

    def __init__(self, width: float, side_px: int) -> None:
        super().__init__()
        self.blocks, self.halvings = nn.ModuleList(), nn.ModuleList()
        channels = 3
        for full_width, depth in _BLOCKS:
            wide = max(_FEWEST_CHANNELS, round(width * full_width))
            layers = [_convolution(wide if n else channels, wide) for n in range(depth)]
            self.blocks.append(nn.Sequential(*layers))
            self.halvings.append(_halving(wide))
            channels, side_px = wide, -(-side_px // 2)
        inputs = channels * side_px**2
        self.hidden = nn.Sequential(nn.Flatten(), _dense(inputs), _dense(_HIDDEN))
        self.heads = nn.ModuleList(nn.Linear(_HIDDEN, size) for size in HEADS)
        for weight in self.heads.parameters():
            nn.init.zeros_(weight)  # It starts by answering with the mean.
        self.register_buffer("mean", torch.zeros(sum(HEADS)))
        self.register_buffer("deviation", torch.ones(sum(HEADS)))
        self.register_buffer("pixel_mean", torch.zeros(3, 1, 1))
        self.register_buffer("pixel_deviation", torch.ones(3, 1, 1))

    def forward(self, images: Tensor) -> Parameters:
        maps = (images - self.pixel_mean) / self.pixel_deviation
        for block, halving in zip(self.blocks, self.halvings, strict=True):
            maps = halving(block(maps))
        hidden = self.hidden(maps)
        return Parameters(*(head(hidden) for head in self.heads))

    def predict(self, images: Tensor) -> Tensor:
        """[batch, 66], in the labels' own units."""
        return torch.cat(self(images), 1) * self.deviation + self.mean

    def start_from_imagenet(self) -> None:
        """Take the 13 convolutions of timm's VGG16. The width must be 1."""
        from poseface.models.timm_model import TimmModel  # timm takes seconds to import.

        published = TimmModel(_IMAGENET, 224, pretrained=True)
        for own, theirs in zip(_weighted(self.blocks), _weighted(published), strict=False):
            own.load_state_dict(theirs.state_dict())
        self.pixel_mean, self.pixel_deviation = published.mean, published.deviation


def _convolution(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, 1, 1), nn.BatchNorm2d(outputs), nn.ReLU())


def _dense(inputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, _HIDDEN), nn.BatchNorm1d(_HIDDEN), nn.ReLU())


@torch.no_grad()
def _halving(channels: int) -> nn.Module:
    """It starts as average pooling, so that pretrained layers after it get what they expect."""
    layer = nn.Conv2d(channels, channels, 3, 2, 1, bias=False)
    layer.weight.zero_()[:, :, 1:, 1:] = torch.eye(channels)[..., None, None] / 4
    return layer


def _weighted(net: nn.Module) -> list[nn.Module]:
    return [layer for layer in net.modules() if isinstance(layer, nn.Conv2d | nn.BatchNorm2d)]
