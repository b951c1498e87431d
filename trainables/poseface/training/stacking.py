"""Trains a trial's folds as one model.

The folds share no weights. Stacking them only turns several small matrix products into one, and
gives every tensor a leading axis of folds.
"""

from collections.abc import Sequence
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from poseface.errors import InputError


class _StackedLinear(nn.Module):
    def __init__(self, layers: Sequence[nn.Module]) -> None:
        super().__init__()
        weights: list[Tensor] = [each.get_parameter("weight") for each in layers]
        biases: list[Tensor] = [each.get_parameter("bias") for each in layers]
        trains = weights[0].requires_grad
        self.weight = nn.Parameter(torch.stack([weight.T for weight in weights]), trains)
        self.bias = nn.Parameter(torch.stack(biases)[:, None], trains)

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, inputs, self.weight)


def stacked[M: nn.Module](folds: Sequence[M]) -> M:
    """Of modules whose only state is linear layers with biases."""
    together = deepcopy(folds[0])
    names = [n for n, m in together.named_modules() if type(m) is nn.Linear and m.bias is not None]
    if others := {key.rpartition(".")[0] for key in together.state_dict()} - set(names):
        raise InputError(
            f"{type(together).__name__} is stackable, so it may hold only linear layers with "
            f"biases, and not {min(others) or 'parameters of its own'}."
        )
    for name in names:
        together.set_submodule(name, _StackedLinear([fold.get_submodule(name) for fold in folds]))
    return together


def unstacked(together: nn.Module, fold: int) -> dict[str, Tensor]:
    """One fold's state, shaped as `nn.Linear` has it."""
    return {
        name: tensor[fold].T if name.endswith("weight") else tensor[fold, 0]
        for name, tensor in together.named_parameters()
    }


def rows_of(values: Tensor, rows: Tensor) -> Tensor:
    """Of [faces, features], these rows; or of each of some stacked folds, its own."""
    if values.ndim == 2:
        return embedding(rows, values)
    folds, faces, _ = values.shape
    firsts = torch.arange(0, folds * faces, faces, device=rows.device)
    return embedding(rows + firsts[:, None], values.flatten(0, 1))


def in_one_pass(layer: nn.Module, *inputs: Tensor) -> Sequence[Tensor]:
    """The layer's output for each of some batches, from one product."""
    outputs: Tensor = layer(torch.cat(inputs, dim=-2))
    return torch.split(outputs, [each.shape[-2] for each in inputs], dim=-2)
