"""Trains a change to a network's weights, which starts at nothing, and leaves them as they are."""

from math import ceil

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from poseface.methods.adaptation import AdaptationSettings


class _Change(nn.Module):
    """In units of each filter's own size, which varies widely once batch norm is folded in."""

    unit: Tensor

    def __init__(self, weight: Tensor, settings: AdaptationSettings) -> None:
        super().__init__()
        self._blend, filters = settings.blend, weight.detach().reshape(len(weight), -1)
        sizes = filters.square().mean(1 if filters.shape[1] > 1 else (0, 1), keepdim=True).sqrt()
        self.register_buffer("unit", sizes)
        rank = min(filters.shape) if settings.rank == "full" else settings.rank
        is_low = rank < min(filters.shape)
        self.basis = nn.Parameter(torch.randn(rank, filters.shape[1])) if is_low else None
        self.change = nn.Parameter(torch.zeros(len(filters), rank if is_low else filters.shape[1]))

    def forward(self, weight: Tensor) -> Tensor:
        change = self.change if self.basis is None else self.change @ self.basis
        return weight + (change * (self.unit * self._blend)).view(weight.shape)


def add_changes(net: nn.Module, settings: AdaptationSettings) -> None:
    layers = [each for each in net.requires_grad_(False).modules() if [*each.parameters(False)]]
    for layer in layers[: ceil(settings.depth * len(layers))]:
        for name, weight in [*layer.named_parameters(recurse=False)]:
            if weight.ndim:
                parametrize.register_parametrization(layer, name, _Change(weight, settings))


def merge_changes(net: nn.Module) -> None:
    for layer in [each for each in net.modules() if parametrize.is_parametrized(each)]:
        for name in [*layer.parametrizations]:  # type: ignore[misc]
            parametrize.remove_parametrizations(layer, name)
