"""Reads ONNX files, and what their graphs say of their input. It needs no torch."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, numpy_helper
from onnx.external_data_helper import ExternalDataInfo, uses_external_data

from poseface.errors import InputError
from poseface.location import Location
from poseface.models.convention import RANGES, Convention

STANDARD = "posetune.input"
"""The metadata key that marks a model which takes RGB [batch, 3, H, W] in [-1, 1]."""
_LARGEST_BYTES = 2**31 - 2**24
_KEEP_VALUES = ("Cast", "Identity", "Transpose")


def read_onnx(file: Location) -> onnx.ModelProto:
    """The model, with any weights that it keeps in other files read in."""
    model = _parsed(file)
    stored = {name: (file.parent / name) for name in _weight_names(model, file)}
    if sum(each.size() or 0 for each in (file, *stored.values())) > _LARGEST_BYTES:
        raise InputError(f"{file} is over the limit of 2 GB, with its weights.")
    opened = {name: each.open() for name, each in stored.items()}
    for tensor in filter(uses_external_data, _tensors(model)):
        info = ExternalDataInfo(tensor)
        weights, start = opened[info.location], info.offset or 0
        if start + (length := info.length or weights.size() - start) > weights.size():
            raise InputError(f"{stored[info.location]} is too short to be the weights of {file}.")
        tensor.raw_data = weights.read_at(length, start)
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")
    return model


def weight_files(file: Location) -> list[Location]:
    """The files beside an ONNX file that hold its weights."""
    return [file.parent / name for name in _weight_names(_parsed(file), file)]


def image_input(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    """The graph's inputs, less the weights that older exporters list among them."""
    weights = {tensor.name for tensor in model.graph.initializer}
    return [each for each in model.graph.input if each.name not in weights]


def range_by_graph(model: onnx.ModelProto) -> str:
    """The input range that any arithmetic at the graph's start brings nearest to [-1, 1]."""
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    constants |= {
        n.output[0]: n.attribute[0].t for n in model.graph.node if n.op_type == "Constant"
    }
    ends = np.array([_ends(Convention(input_range=name)) for name in RANGES])
    value = image_input(model)[0].name
    while len(users := [node for node in model.graph.node if value in node.input]) == 1:
        (node,) = users
        others = [constants.get(name) for name in node.input if name != value]
        if node.op_type not in _KEEP_VALUES:
            if len(others) != 1 or others[0] is None or node.op_type not in _ARITHMETIC:
                break
            operands = ends, numpy_helper.to_array(others[0]).astype(float).mean()
            ends = _ARITHMETIC[node.op_type](*operands[:: 1 if node.input[0] == value else -1])
        value = node.output[0]
    return list(RANGES)[int(np.abs(np.sort(ends) - (-1, 1)).sum(1).round(3).argmin())]


_ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}


def _ends(convention: Convention) -> list[float]:
    matrix, offsets = convention.affine()
    return [float(offsets.mean() + sign * matrix.sum(1).mean()) for sign in (-1, 1)]


def _parsed(file: Location) -> onnx.ModelProto:
    if not file.is_file():
        raise InputError(f"The model {file} does not exist.")
    try:
        return onnx.load_from_string(file.read_bytes())
    except DecodeError as error:
        raise InputError(f"{file} is not a usable ONNX model: {error}") from None


def _weight_names(model: onnx.ModelProto, file: Location) -> list[str]:
    external = filter(uses_external_data, _tensors(model))
    for name in (names := sorted({ExternalDataInfo(tensor).location for tensor in external})):
        if name.startswith("/") or ".." in name.split("/"):
            raise InputError(f"{file} asks for weights outside its own folder, in {name}.")
        if not (file.parent / name).is_file():
            raise InputError(f"{file} keeps its weights in {name}, which is not beside it.")
    return names


def _tensors(message: Any) -> Iterator[TensorProto]:
    for field, value in message.ListFields():
        if field.message_type:
            for each in [value] if hasattr(value, "ListFields") else value:
                yield from [each] if isinstance(each, TensorProto) else _tensors(each)
