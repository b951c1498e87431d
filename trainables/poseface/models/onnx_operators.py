"""The ONNX operators that face recognisers use, as torch functions.

Each takes the node's inputs in order, and its attributes by keyword. Where a later version of ONNX
turned an attribute into an input, one parameter serves for both.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import torch
from onnx import TensorProto
from torch import Tensor
from torch.nn import functional

from poseface.models.cpu_gradients import conv2d, prelu

Numbers = Tensor | Sequence[int]

_FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.DOUBLE)


def _list(numbers: Numbers) -> list[int]:
    return numbers.view(-1).tolist() if isinstance(numbers, Tensor) else list(numbers)


def _padded(x: Tensor, pads: Sequence[int], value: float = 0) -> tuple[Tensor, list[int]]:
    """With the padding that is left for torch, which pads both sides alike."""
    top, left, bottom, right = pads
    if (top, left) == (bottom, right):
        return x, [top, left]
    return functional.pad(x, (left, right, top, bottom), value=value), [0, 0]


def _conv(x: Tensor, weight: Tensor, bias: Tensor | None = None, **given: Any) -> Tensor:
    strides, pads = given.get("strides", [1, 1]), given.get("pads", [0] * 4)
    if given.get("auto_pad", "").startswith("SAME"):
        sizes = zip(x.shape[2:], strides, weight.shape[2:], strict=True)
        whole = [
            max((-(-size // step) - 1) * step + kernel - size, 0) for size, step, kernel in sizes
        ]
        before = [(each + (given["auto_pad"] == "SAME_LOWER")) // 2 for each in whole]
        pads = [*before, *map(operator.sub, whole, before)]
    x, padding = _padded(x, pads)
    dilations, groups = given.get("dilations", [1, 1]), given.get("group", 1)
    if max(dilations) == 1:
        return conv2d(x, weight, bias, strides, padding, groups)
    return functional.conv2d(x, weight, bias, strides, padding, dilations, groups)


def _gemm(a: Tensor, b: Tensor, c: Tensor | int = 0, **given: Any) -> Tensor:
    product = (a.T if given.get("transA") else a) @ (b.T if given.get("transB") else b)
    result: Tensor = given.get("alpha", 1) * product + given.get("beta", 1) * c
    return result


def _max_pool(x: Tensor, *, kernel_shape: list[int], **given: Any) -> Tensor:
    x, padding = _padded(x, given.get("pads", [0] * 4), -math.inf)
    ceil = bool(given.get("ceil_mode"))
    return functional.max_pool2d(x, kernel_shape, given.get("strides", 1), padding, ceil_mode=ceil)


def _average_pool(x: Tensor, *, kernel_shape: list[int], **given: Any) -> Tensor:
    x, padding = _padded(x, given.get("pads", [0] * 4))
    flags = (bool(given.get(name)) for name in ("ceil_mode", "count_include_pad"))
    return functional.avg_pool2d(x, kernel_shape, given.get("strides", 1), padding, *flags)


def _prelu(x: Tensor, slope: Tensor) -> Tensor:
    if x.ndim == 4 and slope.shape[-3:] == (x.shape[1], 1, 1):
        return prelu(x, slope)
    return torch.where(x < 0, x * slope, x)


def _reduce(how: Any, x: Tensor, axes: Numbers = (), keepdims: int = 1, **_: Any) -> Tensor:
    result: Tensor = how(x, dim=_list(axes) or list(range(x.ndim)), keepdim=bool(keepdims))
    return result


def _reshape(x: Tensor, shape: Tensor, allowzero: int = 0) -> Tensor:
    return x.reshape([size or x.shape[axis] for axis, size in enumerate(_list(shape))])


def _unsqueeze(x: Tensor, axes: Numbers) -> Tensor:
    rank = x.ndim + len(_list(axes))
    return reduce(torch.unsqueeze, sorted(axis % rank for axis in _list(axes)), x)


def _slice(
    x: Tensor, starts: Numbers, ends: Numbers, axes: Any = None, steps: Any = None
) -> Tensor:
    count = len(_list(starts))
    axes, steps = range(count) if axes is None else axes, [1] * count if steps is None else steps
    for start, end, axis, step in zip(*map(_list, (starts, ends, axes, steps)), strict=True):
        kept = range(x.shape[axis])[start:end:step]
        x = x.index_select(axis, torch.tensor(kept, dtype=torch.long, device=x.device))
    return x


def _split(x: Tensor, split: Numbers = (), axis: int = 0, *, num_outputs: int) -> Sequence[Tensor]:
    return torch.split(x, _list(split), axis) if len(split) else x.chunk(num_outputs, axis)


def _pad(x: Tensor, pads: Numbers, value: Any = 0, mode: str = "constant") -> Tensor:
    sides = _list(pads)
    last_first = [sides[axis + end] for axis in reversed(range(x.ndim)) for end in (0, x.ndim)]
    return functional.pad(x, last_first, value=float(value or 0))


def _cast(x: Tensor, to: int, **_: Any) -> Tensor:
    """The number format of floats is left to the training's precision."""
    if to in _FLOATS:
        return x if x.is_floating_point() else x.float()
    return x.bool() if to == TensorProto.BOOL else x.long()


def _divide(a: Tensor, b: Tensor) -> Tensor:
    return a / b if a.is_floating_point() else a.div(b, rounding_mode="trunc")


def _layer_norm(x: Tensor, scale: Tensor, bias: Any = None, **given: Any) -> Tensor:
    shape = x.shape[given.get("axis", -1) :]
    return functional.layer_norm(x, shape, scale, bias, given.get("epsilon", 1e-5))


def _batch_norm(
    x: Tensor, scale: Tensor, bias: Tensor, *statistics: Tensor, **given: Any
) -> Tensor:
    mean, variance = statistics
    return functional.batch_norm(x, mean, variance, scale, bias, eps=given.get("epsilon", 1e-5))


def _gelu(x: Tensor, approximate: str = "none") -> Tensor:
    return functional.gelu(x, approximate=approximate)


OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "AveragePool": _average_pool,
    "BatchNormalization": _batch_norm,
    "Cast": _cast,
    "Clip": lambda x, min=None, max=None: x.clamp(min, max),
    "Concat": lambda *xs, axis: torch.cat(xs, axis),
    "ConstantOfShape": lambda shape, value: value.reshape(()).expand(_list(shape)),
    "Conv": _conv,
    "Div": _divide,
    "Dropout": lambda x, *_, **__: x,
    "Equal": operator.eq,
    "Erf": torch.erf,
    "Exp": torch.exp,
    "Expand": lambda x, shape: x.expand(torch.broadcast_shapes(x.shape, _list(shape))),
    "Flatten": lambda x, axis=1: x.reshape(math.prod(x.shape[:axis]), -1),
    "Gather": lambda x, rows, axis=0: x[(slice(None),) * (axis % x.ndim) + (rows,)],
    "Gelu": _gelu,
    "Gemm": _gemm,
    "GlobalAveragePool": lambda x: x.mean((2, 3), keepdim=True),
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: (alpha * x + beta).clamp(0, 1),
    "HardSwish": functional.hardswish,
    "Identity": lambda x: x,
    "LayerNormalization": _layer_norm,
    "LeakyRelu": lambda x, alpha=0.01: functional.leaky_relu(x, alpha),
    "LpNormalization": lambda x, axis=-1, p=2: functional.normalize(x, p, axis),
    "MatMul": operator.matmul,
    "Max": lambda *xs: reduce(torch.maximum, xs),
    "MaxPool": _max_pool,
    "Mul": operator.mul,
    "Neg": operator.neg,
    "PRelu": _prelu,
    "Pad": _pad,
    "Pow": operator.pow,
    "Reciprocal": torch.reciprocal,
    "ReduceL2": partial(_reduce, torch.linalg.vector_norm),
    "ReduceMean": partial(_reduce, torch.mean),
    "ReduceSum": partial(_reduce, torch.sum),
    "Relu": torch.relu,
    "Reshape": _reshape,
    "Shape": lambda x, start=0, end=None: torch.tensor(x.shape[start:end]),
    "Sigmoid": torch.sigmoid,
    "Slice": _slice,
    "Softmax": lambda x, axis=-1: x.softmax(axis),
    "Split": _split,
    "Sqrt": torch.sqrt,
    "Squeeze": lambda x, axes=(): x.squeeze(_list(axes)) if len(axes) else x.squeeze(),
    "Sub": operator.sub,
    "Tanh": torch.tanh,
    "Transpose": lambda x, perm: x.permute(perm),
    "Unsqueeze": _unsqueeze,
    "Where": torch.where,
}
