"""A stage's weights, as safetensors."""

from collections.abc import Mapping

import safetensors.torch
from torch import Tensor

from poseface.location import Location

Weights = Mapping[str, Tensor]


def write_weights(weights: Weights, folder: Location, name: str = "weights") -> None:
    tensors = {key: tensor.detach().cpu().contiguous().clone() for key, tensor in weights.items()}
    (folder / f"{name}.safetensors").write_bytes(safetensors.torch.save(tensors))


def read_weights(folder: Location, name: str = "weights") -> dict[str, Tensor]:
    """A local file is mapped, so that a large classifier is shared by a node's processes."""
    if (file := folder / f"{name}.safetensors").is_local:
        return safetensors.torch.load_file(file.path)
    return safetensors.torch.load(file.read_bytes())


def under(prefix: str, weights: Weights) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): own for key, own in weights.items() if key.startswith(prefix)}
