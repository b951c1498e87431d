"""iResNet (Duta et al., 2020) as InsightFace uses it, with the same names for its tensors."""

import io
import re
from collections.abc import Mapping, Sequence
from math import ceil

import torch
from torch import Tensor, nn

from poseface.errors import InputError
from poseface.location import Location
from poseface.models.convention import Convention
from poseface.models.recogniser import model_file
from poseface.models.settings import BackboneSettings

BLOCKS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 14, 3), 100: (3, 13, 30, 3)}
_CHANNELS = (64, 128, 256, 512)
_FEATURES = 512


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.bn1 = nn.BatchNorm2d(inputs)
        self.conv1 = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.prelu = nn.PReLU(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, stride, padding=1, bias=False)
        self.bn3 = nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.append(nn.Conv2d(inputs, outputs, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        inner = self.prelu(self.bn2(self.conv1(self.bn1(inputs))))
        outputs: Tensor = self.bn3(self.conv2(inner)) + self.downsample(inputs)
        return outputs


class _Converted(nn.Module):
    """From RGB in [-1, 1] to what a checkpoint was trained on."""

    matrix: Tensor
    offsets: Tensor

    def __init__(self, convention: Convention) -> None:
        super().__init__()
        matrix, offsets = map(torch.from_numpy, convention.affine())
        self.register_buffer("matrix", matrix[..., None, None], persistent=False)
        self.register_buffer("offsets", offsets, persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return torch.conv2d(images, self.matrix, self.offsets)


class IResNet(nn.Sequential):
    """[batch, 3, side, side] to [batch, 512]. Its last two modules are the last layer."""

    def __init__(
        self, blocks: Sequence[int], side_px: int, convention: Convention | None = None
    ) -> None:
        super().__init__()
        if convention and not convention.is_standard:
            self.add_module("convention", _Converted(convention))
        inputs = _CHANNELS[0]
        self.add_module("conv1", nn.Conv2d(3, inputs, 3, padding=1, bias=False))
        self.add_module("bn1", nn.BatchNorm2d(inputs))
        self.add_module("prelu", nn.PReLU(inputs))
        for number, (outputs, count) in enumerate(zip(_CHANNELS, blocks, strict=True), start=1):
            rest = (_Block(outputs, outputs, 1) for _ in range(count - 1))
            self.add_module(f"layer{number}", nn.Sequential(_Block(inputs, outputs, 2), *rest))
            inputs = outputs
        self.add_module("bn2", nn.BatchNorm2d(inputs))
        self.add_module("flatten", nn.Flatten())
        self.add_module("fc", nn.Linear(inputs * ceil(side_px / 16) ** 2, _FEATURES))
        self.add_module("features", norm := nn.BatchNorm1d(_FEATURES))
        norm.weight.requires_grad = False


def build(settings: BackboneSettings) -> nn.Module:
    if settings.is_file:
        return load_iresnet(model_file(settings.backbone), settings.input_px, settings)
    return IResNet(BLOCKS[int(settings.backbone.removeprefix("iresnet"))], settings.input_px)


def load_iresnet(file: Location, side_px: int, convention: Convention | None = None) -> IResNet:
    """From InsightFace's `backbone.pth`. Its tensors tell its depth."""
    weights = _read_tensors(file)
    numbered = {
        match.groups() for name in weights if (match := re.match(r"layer(\d)\.(\d+)", name))
    }
    blocks = [sum(layer == str(n) for layer, _ in numbered) for n in range(1, 5)]
    net = IResNet(blocks, side_px, convention)
    expected = {name: list(tensor.shape) for name, tensor in net.state_dict().items()}
    for name in [*expected, *weights]:
        found = list(weights[name].shape) if name in weights else "absent"
        if found != expected.get(name) and not name.endswith("num_batches_tracked"):
            raise InputError(
                f"{file} is not an iResNet for {side_px} px images: {name} is {found}, and should "
                f"be {expected.get(name, 'absent')}."
            )
    net.load_state_dict(weights, strict=False)
    return net


def _read_tensors(file: Location) -> dict[str, Tensor]:
    saved = io.BytesIO(file.read_bytes())
    try:
        weights = torch.load(saved, "cpu", weights_only=True)
    except Exception:  # A damaged file can fail anywhere in torch's reader.
        weights = None
    if not (isinstance(weights, Mapping) and all(map(torch.is_tensor, weights.values()))):
        raise InputError(
            f"{file} is damaged, or holds more than named tensors. Nothing else is ever loaded, as "
            "it could run code. Save the network's `state_dict()` alone."
        )
    return {str(name).removeprefix("module."): tensor for name, tensor in weights.items()}
