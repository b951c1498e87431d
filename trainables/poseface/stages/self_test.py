"""Trains a small network on a device and on the CPU, to see whether they agree."""

from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from poseface.models.casia import casia_net
from poseface.models.on_device import in_full_precision
from poseface.training.precision import autocast, training_dtype
from poseface.training.settings import Precision

_TOLERANCES: dict[Precision, float] = {"float32": 1e-3, "auto": 0.05}


def disagreement(device: torch.device) -> str | None:
    """In words, if the device's losses over a few steps are not the CPU's."""
    torch.manual_seed(0)
    net = nn.Sequential(casia_net(0.125), nn.LazyBatchNorm1d(), nn.LazyLinear(4))
    images, person = torch.randn(16, 3, 32, 32), torch.arange(16) % 4
    net(images)
    expected = _losses(net, images, person, torch.device("cpu"), "float32")
    for precision, tolerance in _TOLERANCES.items():
        found = _losses(net, images, person, device, precision)
        if not torch.allclose(found, expected, rtol=tolerance, atol=0):
            return (
                f"In {training_dtype(precision, device)} its losses are {found.tolist()}, and the "
                f"CPU's are {expected.tolist()}."
            )
    return None


def _losses(
    start: nn.Module, images: Tensor, person: Tensor, device: torch.device, precision: Precision
) -> Tensor:
    net, losses = deepcopy(start).to(device), []
    optimiser = torch.optim.SGD(net.parameters(), 1e-3)
    with in_full_precision():
        for _ in range(3):
            with autocast(precision, device):
                losses.append(cross_entropy(net(images.to(device)), person.to(device)))
            optimiser.zero_grad()
            losses[-1].backward()
            optimiser.step()
    return torch.stack(losses).detach().float().cpu()
