"""Mixed-precision Adam for a CPU, in one pass over the weights.

Under autocast, each step casts every weight down and every gradient up, and then updates. For the
small batches of cached features, those three passes cost a third as much as the matrix products.
"""

import copy
from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

Floats = NDArray[np.float32]
Bits = NDArray[np.uint16]
"""A bfloat16 is the upper half of a float32."""


class NarrowAdam(torch.optim.Adam):
    """Takes the gradients of `narrow`, a bfloat16 copy of the network, and updates both."""

    def __init__(self, net: nn.Module, learning_rate: float = 1e-3) -> None:
        super().__init__(net.parameters(), learning_rate, fused=True)
        self.narrow = copy.deepcopy(net)
        self._pairs = list(zip(net.parameters(), self.narrow.parameters(), strict=True))
        self._round_weights()

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """torch's own loads its compiler, which takes as long as half a trial."""
        self.param_groups.append(self.defaults | param_group)

    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for weight, narrow in self._pairs:
            if narrow.grad is None:
                continue
            if not (state := self.state[weight]):
                mean, square = torch.zeros_like(weight), torch.zeros_like(weight)
                state.update(step=torch.tensor(0.0), exp_avg=mean, exp_avg_sq=square)
            _update(
                _flat(weight),
                _flat(state["exp_avg"]),
                _flat(state["exp_avg_sq"]),
                _flat(narrow.grad.view(torch.uint16)),
                _flat(narrow.view(torch.uint16)),
                state["step"].add_(1).item(),
                group["lr"],
                group["betas"],
                group["eps"],
            )

    def zero_grad(self, set_to_none: bool = True) -> None:
        for _, narrow in self._pairs:
            narrow.grad = None

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """The network's own weights must have been loaded already."""
        super().load_state_dict(state_dict)
        self._round_weights()

    def _round_weights(self) -> None:
        for weight, narrow in self._pairs:
            narrow.data = weight.detach().bfloat16()


def _flat(tensor: Tensor) -> NDArray[Any]:
    return tensor.detach().view(-1).numpy()


@numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
def _update(
    weight: Floats,
    mean: Floats,
    square: Floats,
    gradient: Bits,
    narrow: Bits,
    step: float,
    rate: float,
    betas: tuple[float, float],
    epsilon: float,
) -> None:
    beta1, beta2 = betas
    size, unbias = np.float32(rate / (1 - beta1**step)), np.float32((1 - beta2**step) ** -0.5)
    new1, new2, least = np.float32(1 - beta1), np.float32(1 - beta2), np.float32(epsilon)
    for i in range(len(weight)):
        slope = np.uint32(gradient[i] << 16).view(np.float32)
        mean[i] = m = mean[i] + new1 * (slope - mean[i])
        square[i] = v = square[i] + new2 * (slope * slope - square[i])
        weight[i] = w = weight[i] - size * m / (np.sqrt(v) * unbias + least)
        bits = np.float32(w).view(np.uint32)
        narrow[i] = np.uint32(bits + 0x7FFF + (bits >> 16 & 1)) >> 16  # To the nearest, or even.
