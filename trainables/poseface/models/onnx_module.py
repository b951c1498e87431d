"""An ONNX recogniser as a torch module that can train, and that gives its graph back.

The graph itself is run, node by node. So the trained model is the same graph with other weights,
and costs what the original does.
"""

from copy import deepcopy
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from torch import Tensor, nn

from poseface.errors import UntrainableError
from poseface.models.onnx_export import standardised
from poseface.models.onnx_files import image_input
from poseface.models.onnx_operators import OPERATORS
from poseface.models.recogniser import agree, model_file, new_session
from poseface.models.settings import BackboneSettings

_LEARNED = {
    "BatchNormalization": ("weight", "bias"),
    "Conv": ("weight", "bias"),
    "Gemm": ("weight", "bias"),
    "LayerNormalization": ("weight", "bias"),
    "MatMul": ("weight",),
    "PRelu": ("weight",),
}
"""The names of the inputs after the first that train, if they are constants."""


class _Node(nn.Module):
    def __init__(self, node: onnx.NodeProto, constants: dict[str, Tensor]) -> None:
        super().__init__()
        self.operator, self.inputs, self.outputs = node.op_type, [*node.input], [*node.output]
        self._attributes = {each.name: _value(each) for each in node.attribute}
        self._attributes |= {"num_outputs": len(self.outputs)} if self.operator == "Split" else {}
        self.learned: dict[int, str] = {}
        self._names: dict[int, str] = {}
        roles = dict(enumerate(_LEARNED.get(self.operator, ()), start=1))
        for place, name in enumerate(self.inputs):
            if (value := constants.get(name)) is None:
                continue
            self._names[place] = own = roles.get(place, f"input_{place}")
            if place in roles:
                self.learned[place] = own
                self.register_parameter(own, nn.Parameter(value.clone()))
            elif value.is_floating_point():
                self.register_buffer(own, value, persistent=False)
            else:  # Shapes and indices stay on the host.
                setattr(self, own, value)

    def forward(self, values: dict[str, Tensor]) -> dict[str, Tensor]:
        inputs = (
            getattr(self, self._names[place]) if place in self._names else values.get(name)
            for place, name in enumerate(self.inputs)
        )
        found = OPERATORS[self.operator](*inputs, **self._attributes)
        return dict(
            zip(self.outputs, [found] if isinstance(found, Tensor) else found, strict=False)
        )


class OnnxModule(nn.Module):
    def __init__(self, model: onnx.ModelProto) -> None:
        super().__init__()
        self._model = model = _folded(model)
        if unknown := {node.op_type for node in model.graph.node} - OPERATORS.keys():
            raise NotImplementedError(f"it uses {', '.join(sorted(unknown))}")
        constants = {each.name: _tensor(each) for each in model.graph.initializer}
        self._nodes = [_Node(node, constants) for node in model.graph.node]
        self.nodes = nn.ModuleList(self._nodes)
        self._ends = image_input(model)[0].name, model.graph.output[0].name
        self._last_use = {name: node for node in self._nodes for name in node.inputs}

    def forward(self, images: Tensor) -> Tensor:
        first, last = self._ends
        values = {first: images}
        for node in self._nodes:
            values |= node(values)
            for name in node.inputs:
                if self._last_use[name] is node:
                    values.pop(name, None)
        return values[last]

    def to_onnx(self) -> onnx.ModelProto:
        graph = (model := deepcopy(self._model)).graph
        stored = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
        for number, (node, own) in enumerate(zip(graph.node, self._nodes, strict=True)):
            for place, role in own.learned.items():
                # Nodes that shared a constant have each trained their own.
                name, kind = f"node_{number}.{role}", stored[node.input[place]].dtype
                stored[name] = getattr(own, role).detach().cpu().contiguous().numpy().astype(kind)
                node.input[place] = name
        _keep_used(graph, stored)
        return model


def build(settings: BackboneSettings) -> OnnxModule:
    """It is checked against ONNX Runtime."""
    model, side = standardised(file := model_file(settings.backbone), settings), settings.input_px
    images = np.random.default_rng(0).uniform(-1, 1, (2, 3, side, side)).astype(np.float32)
    (image,) = image_input(model)
    try:
        batch, _, *size = (axis.dim_value for axis in image.type.tensor_type.shape.dim)
        if batch or size != [side, side]:
            raise NotImplementedError("it does not take square images in batches of any size")
        (expected,) = new_session(model.SerializeToString(), file).run(None, {image.name: images})
        module = OnnxModule(model)
        if not agree(module(torch.from_numpy(images)).detach().numpy(), expected):
            raise NotImplementedError("torch computes other embeddings from its graph")
        if not [*module.parameters()]:
            raise NotImplementedError("it has no weights")
    except (IndexError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise UntrainableError(f"{file.name} cannot be trained: {error}.") from error
    return module


def _folded(model: onnx.ModelProto) -> onnx.ModelProto:
    """With all that does not depend on the image worked out, such as weights stored as integers."""
    graph = (model := deepcopy(model)).graph
    constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    opsets, kept = {each.domain: each.version for each in model.opset_import}, []
    for node in graph.node:
        if (names := set(node.input) - {""}) <= constants.keys():
            found: Any = ReferenceEvaluator(node, opsets).run(
                None, {n: constants[n] for n in names}
            )
            constants |= zip(node.output, map(np.asarray, found), strict=True)
        else:
            kept.append(deepcopy(node))
    image = deepcopy(image_input(model))
    for repeated in (graph.node, graph.input, graph.value_info):
        del repeated[:]
    graph.node.extend(kept)
    graph.input.extend(image)
    _keep_used(graph, constants)
    model.ir_version = max(model.ir_version, 4)  # Before it, every constant had to be an input.
    return model


def _keep_used(graph: onnx.GraphProto, constants: dict[str, Any]) -> None:
    used = {name for node in graph.node for name in node.input}
    del graph.initializer[:]
    graph.initializer.extend(
        numpy_helper.from_array(v, n) for n, v in constants.items() if n in used
    )


def _tensor(stored: onnx.TensorProto) -> Tensor:
    tensor = torch.tensor(numpy_helper.to_array(stored))
    return tensor.float() if tensor.is_floating_point() else tensor


def _value(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto):
        return _tensor(value)
    return value.decode() if isinstance(value, bytes) else value
