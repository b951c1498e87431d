"""Two layers of mobile networks whose gradients torch computes ten times too slowly on a CPU."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def prelu(x: Tensor, slope: Tensor) -> Tensor:
    """Of [batch, channels, H, W], with a slope for each channel."""
    slope = slope.reshape(-1).to(x.dtype)
    result: Tensor = _PRelu.apply(x, slope) if x.is_cpu else functional.prelu(x, slope)
    return result


def conv2d(
    x: Tensor, weight: Tensor, bias: Tensor | None, strides: Any, padding: Any, groups: int
) -> Tensor:
    if not (x.is_cpu and x.requires_grad and groups == x.shape[1] == len(weight)):
        return functional.conv2d(x, weight, bias, strides, padding, 1, groups)
    if weight.shape[2:] == x.shape[2:] and not any(padding):
        y = (x * weight[:, 0]).sum((2, 3), keepdim=True)
    elif max(strides) > 1:
        y = _StridedDepthwise.apply(x, weight.to(x.dtype), strides, padding)
    else:
        return functional.conv2d(x, weight, bias, strides, padding, 1, groups)
    return y if bias is None else y + bias.to(y.dtype)[:, None, None]


class _PRelu(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, slope: Tensor) -> Tensor:
        context.save_for_backward(x, slope)
        return functional.prelu(x, slope)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None]:
        x, slope = context.saved_tensors
        above = torch.ops.aten.threshold_backward(gradient, x, 0)
        of_slope = x.clamp(max=0).mul_(gradient).sum((0, 2, 3)) if slope.requires_grad else None
        return above.lerp_(gradient, slope[:, None, None]), of_slope


class _StridedDepthwise(torch.autograd.Function):
    """Its input's gradient is that of a convolution without strides, whose other outputs get 0."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, strides: Any, padding: Any) -> Tensor:
        context.save_for_backward(x, weight)
        context.shape = strides, padding
        return functional.conv2d(x, weight, None, strides, padding, 1, len(weight))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        (x, weight), (strides, padding) = context.saved_tensors, context.shape

        def backward(given: Tensor, steps: Any, which: int) -> Tensor:
            wanted = [n == which for n in range(3)]
            found: Tensor = torch.ops.aten.convolution_backward(
                given, x, weight, None, steps, padding, [1, 1], False, [0, 0], len(weight), wanted
            )[which]
            return found

        height, width = (x.shape[n] + 2 * padding[n - 2] - weight.shape[n] + 1 for n in (2, 3))
        spread = x.new_zeros(len(x), height, width, len(weight)).permute(0, 3, 1, 2)
        spread[..., :: strides[0], :: strides[1]] = gradient
        return backward(spread, [1, 1], 0), backward(gradient, strides, 1), None, None
