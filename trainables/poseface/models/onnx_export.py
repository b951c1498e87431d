"""Makes an ONNX recogniser take RGB [batch, 3, H, W] in [-1, 1], and give [batch, features]."""

from copy import deepcopy
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from poseface.errors import InputError
from poseface.location import Location
from poseface.models.convention import Convention
from poseface.models.onnx_files import image_input, read_onnx
from poseface.models.recogniser import OnnxRecogniser, agree, new_session

_FLOAT = TensorProto.FLOAT


def standardised(file: Location, stated: Convention) -> onnx.ModelProto:
    """With a free batch size too, unless the graph works only for one."""
    recogniser, model = OnnxRecogniser(file), read_onnx(file)
    convention, size = stated.over(recogniser.conventions[0]), recogniser.size(stated)
    pixels = np.random.default_rng(0).integers(256, size=(3, *size, 3), dtype=np.uint8)
    expected, fixed = recogniser(pixels, convention), recogniser.batch_size(convention)
    _wrap(model, convention, [fixed or "batch", 3, *size], expected.shape[1])
    if not fixed:
        return model
    free = _with_free_batch(model, fixed)
    feed = {image_input(free)[0].name: np.float32(pixels.transpose(0, 3, 1, 2) / 127.5 - 1)}
    try:
        (found,) = new_session(free.SerializeToString(), file).run(None, feed)
    except Exception:  # ONNX Runtime's errors share no narrower base.
        return model
    return free if agree(found, expected) else model


def _wrap(
    model: onnx.ModelProto, convention: Convention, shape: list[int | str], width: int
) -> None:
    graph, (image,) = model.graph, image_input(model)
    inner, kind = image.name, image.type.tensor_type.elem_type
    # The recogniser may itself be an exported model, so the new names must be new to it too.
    outer, embedding, step = (
        f"{name}_{len(graph.node)}" for name in ("image", "embedding", "step")
    )
    matrix, offsets = convention.affine()
    offsets = offsets + np.float32(0.5 * (kind == TensorProto.UINT8))  # A cast rounds down.
    constants = {f"{step}_matrix": matrix[..., None, None], f"{step}_offsets": offsets}
    steps = [
        *[("Conv", [*constants], {})] * (not convention.is_standard),
        *[("Transpose", [], {"perm": [0, 2, 3, 1]})] * (convention.input_layout == "nhwc"),
        *[("Cast", [], {"to": kind})] * (kind != _FLOAT),
    ]
    names = [outer, *(f"{step}_{n}" for n in range(len(steps) - 1)), inner]
    before = [
        helper.make_node("Constant", [], [name], value=numpy_helper.from_array(value))
        for name, value in constants.items()
        if not convention.is_standard
    ] + [
        helper.make_node(operator, [names[n], *inputs], [names[n + 1]], **attributes)  # type: ignore[arg-type]
        for n, (operator, inputs, attributes) in enumerate(steps)
    ]
    after = [
        helper.make_node("Cast", [convention.output], [step], to=_FLOAT),
        helper.make_node("Flatten", [step], [embedding]),
    ]
    nodes = [*before, *map(deepcopy, graph.node), *after]
    for repeated in (graph.node, graph.output):
        del repeated[:]
    graph.node.extend(nodes)
    image.CopyFrom(helper.make_tensor_value_info(outer if steps else inner, _FLOAT, shape))
    graph.output.append(helper.make_tensor_value_info(embedding, _FLOAT, [shape[0], width]))


def _with_free_batch(model: onnx.ModelProto, size: int) -> onnx.ModelProto:
    """Exporters write the batch size into each `Reshape`, where a 0 would keep the input's."""
    graph = (free := deepcopy(model)).graph
    del graph.value_info[:]
    for value in (*image_input(free), *graph.output):
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    constants = {tensor.name: tensor for tensor in graph.initializer}
    constants |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    for node in graph.node:
        if node.op_type == "Reshape" and (tensor := constants.get(node.input[-1])) is not None:
            shape = numpy_helper.to_array(tensor).copy()
            if len(shape) and shape[0] in (size, 0):
                shape[0] = 0
                tensor.CopyFrom(numpy_helper.from_array(shape, tensor.name))
                del node.attribute[:]  # With `allowzero`, a 0 would mean an empty axis.
    return free


def mirror_averaged(model: onnx.ModelProto) -> onnx.ModelProto:
    """Of a standardised model. These operators have meant the same in every version of ONNX."""
    graph, (image,), step = model.graph, image_input(model), f"mirror_{len(model.graph.node)}"
    batch, *_, side = (axis.dim_value for axis in image.type.tensor_type.shape.dim)
    if batch:
        raise InputError("A recogniser that takes only one size of batch cannot be made symmetric.")
    width = graph.output[0].type.tensor_type.shape.dim[1].dim_value
    constants = {
        "columns": np.arange(side)[::-1],
        "halves": np.array([2, -1]),
        "mean": np.full((1, 2), 0.5, np.float32),
        "rows": np.array([-1, width]),
    }

    def node(operator: str, inputs: str, output: str, **given: Any) -> onnx.NodeProto:
        names = {"in": image.name, "out": graph.output[0].name}
        own = [names.get(name, f"{step}_{name}") for name in (*inputs.split(), output)]
        return helper.make_node(operator, own[:-1], own[-1:], **given)

    nodes = [
        *(node("Constant", "", n, value=numpy_helper.from_array(v)) for n, v in constants.items()),
        node("Gather", "image columns", "mirrored", axis=3),
        node("Concat", "image mirrored", "in", axis=0),
        *map(deepcopy, graph.node),
        node("Reshape", "out halves", "both"),
        node("MatMul", "mean both", "flat"),
        node("Reshape", "flat rows", "embedding"),
    ]
    for repeated in (graph.node, graph.value_info):
        del repeated[:]
    graph.node.extend(nodes)
    image.name, graph.output[0].name = f"{step}_image", f"{step}_embedding"
    return model
