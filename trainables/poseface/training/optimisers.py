"""Builds the optimiser that settings name."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import nn

from poseface import plugins
from poseface.errors import InputError
from poseface.training.settings import TrainingSettings

_BUILT_IN: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
    "sgd": torch.optim.SGD,
}
_MOMENTUM = 0.9


def build_optimiser(
    parameters: Iterable[nn.Parameter], settings: TrainingSettings
) -> torch.optim.Optimizer:
    name, given = settings.optimiser_name, settings.optimiser_args
    options: dict[str, Any] = {"lr": settings.learning_rate, "weight_decay": settings.weight_decay}
    if name in _BUILT_IN:
        options |= {"fused": True} | ({"momentum": _MOMENTUM} if name == "sgd" else {})
        try:
            return _BUILT_IN[name](parameters, **options | given)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"optimiser_args do not suit {name}: {error}") from None
    required = {key: value for key, value in options.items() if value}
    optimiser = plugins.call(name, required | given, list(parameters), **options)
    if not isinstance(optimiser, torch.optim.Optimizer):
        raise InputError(f"The optimiser {name} must give a torch optimiser, not {optimiser!r}.")
    return optimiser
