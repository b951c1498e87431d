"""One ONNX recogniser, rewritten in each of the forms that people have."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
TO_STANDARD = {
    "-1..1": (np.ones(3), np.zeros(3)),
    "0..255": (np.ones(3) / 127.5, -np.ones(3)),
    "0..1": (2 * np.ones(3), -np.ones(3)),
    "imagenet": (2 * DEVIATION, 2 * MEAN - 1),
    "-128..127": (np.ones(3) / 127.5, np.zeros(3)),
}


def rewritten(
    source,
    path,
    input_range="-1..1",
    bgr=False,
    nhwc=False,
    kind=TensorProto.FLOAT,
    batch="batch",
    reshape_to=None,
    outputs=(),
    external=False,
):
    """The conversion is a convolution, so that the graph's start does not give the range away."""
    model = onnx.load(str(source))
    graph, (scale, shift) = model.graph, TO_STANDARD[input_range]
    inner, embedding = graph.input[0].name, graph.output[0].name
    _, *sides = (side.dim_value for side in graph.input[0].type.tensor_type.shape.dim)
    mix = np.diag(scale)[:, :: -1 if bgr else 1]
    constants = {"mix": np.float32(mix[..., None, None]), "shift": np.float32(shift)}
    before = [
        helper.make_node("Cast", ["given"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node(
            "Transpose", ["floats"], ["planes"], perm=[0, 3, 1, 2] if nhwc else [0, 1, 2, 3]
        ),
        helper.make_node("Conv", ["planes", "mix", "shift"], [inner]),
    ]
    out_kind = TensorProto.FLOAT if kind == TensorProto.UINT8 else kind
    constants["shape"] = np.int64([reshape_to or 0, -1])
    after = [
        helper.make_node("Reshape", [embedding, "shape"], ["rows"]),
        helper.make_node("Cast", ["rows"], ["vector"], to=out_kind),
        helper.make_node("ReduceL2", ["rows"], ["norm"], axes=[1]),
        helper.make_node("Softmax", ["rows"], ["classes"]),
    ]
    nodes = [*before, *graph.node, *after]
    shape = [batch, *sides[1:], 3] if nhwc else [batch, *sides]
    declared = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
    new = helper.make_graph(
        nodes,
        "rewritten",
        [helper.make_tensor_value_info("given", kind, shape)],
        [*declared, helper.make_tensor_value_info("vector", out_kind, None)],
        [*graph.initializer, *(numpy_helper.from_array(v, name) for name, v in constants.items())],
    )
    new = helper.make_model(new, opset_imports=model.opset_import, ir_version=model.ir_version)
    onnx.save(new, str(path), save_as_external_data=external, location=f"{path.name}.data")
    return path
