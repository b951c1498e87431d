"""The export stage: writes any model as ONNX, by InsightFace's convention."""

import logging
import warnings
from collections.abc import Sequence
from copy import deepcopy

import onnx
import onnx.compose
import onnx.version_converter
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from poseface import plugins
from poseface.errors import InputError
from poseface.location import Location
from poseface.methods.model import Part, Trunk, Untrained
from poseface.models.onnx_export import mirror_averaged, standardised
from poseface.models.onnx_files import STANDARD, image_input
from poseface.models.onnx_module import OnnxModule
from poseface.models.recogniser import agree, model_file, new_session
from poseface.models.settings import BackboneSettings
from poseface.training.worker import Worker


@torch.no_grad()
def export_model(
    out: Location, worker: Worker, *, first: Untrained | Trunk, others: Sequence[Part]
) -> None:
    """Write `model.onnx`. An ONNX recogniser keeps its own graph, with any weights that trained."""
    if worker.rank != 0:
        return
    settings, torch_parts = first.backbone, [part.load() for part in (first, *others)]
    net, generator = nn.Sequential(*torch_parts).eval(), torch.Generator().manual_seed(0)
    if not settings.is_onnx:
        images = torch.rand(3, 3, settings.input_px, settings.input_px, generator=generator)
        model = _to_onnx(net, images * 2 - 1, "image")
    else:
        model = _take_graph(net, settings)
        model = mirror_averaged(model) if settings.symmetric else model
        width = model.graph.output[0].type.tensor_type.shape.dim[1].dim_value
        features = torch.randn(16, width, generator=generator)
        if not torch.equal(net(features), features):
            layer = _as_linear(net, features)
            model = _joined(
                model, layer or _to_onnx(net, features, "features"), keep_opset=bool(layer)
            )
    if (output := model.graph.output[0]).name.startswith(("embedding_", "head_")):
        _rename_output(model, output.name)
    helper.set_model_props(model, {STANDARD: "RGB [batch, 3, height, width] in [-1, 1]"})
    (out / "model.onnx").write_bytes(model.SerializeToString())


def _rename_output(model: onnx.ModelProto, name: str) -> None:
    """To `embedding`, from whatever an exporter or a join has made of that."""
    graph, swapped = model.graph, {name: "embedding", "embedding": name}
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [swapped.get(each, each) for each in names]
    for value in (*graph.output, *graph.value_info, *graph.initializer):
        value.name = swapped.get(value.name, value.name)


def _take_graph(net: nn.Module, settings: BackboneSettings) -> onnx.ModelProto:
    """The recogniser's, which leaves `net` with only what follows it."""
    for name, module in net.named_modules():
        if isinstance(module, OnnxModule):
            net.set_submodule(
                name.rpartition(".")[0] if settings.symmetric else name, nn.Identity()
            )
            return module.to_onnx()
    return standardised(model_file(settings.backbone), settings)


def _to_onnx(net: nn.Module, inputs: Tensor, name: str) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            program = torch.onnx.export(
                net,
                (inputs[:2],),
                input_names=[name],
                output_names=["embedding"],
                dynamic_shapes=({0: "batch"},),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = error.__cause__ or error
        said = plugins.blame(cause) or repr(cause)
        raise InputError(f"The model cannot be exported to ONNX. {said[:500]}") from error
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    # The exporter notes each node's stack trace, which holds paths of the machine that trained it.
    for node in model.graph.node:
        node.ClearField("metadata_props")
    session = new_session(model.SerializeToString(), Location("The exported model"))
    if not agree(session.run(None, {name: inputs.numpy()})[0], net(inputs).numpy()):
        raise InputError("The model gives other embeddings in ONNX. Is it random outside training?")
    return model


def _as_linear(net: nn.Module, features: Tensor) -> onnx.ModelProto | None:
    """Affine layers fold into one, which suits a graph of any age. `None` for other layers."""
    exact, width = deepcopy(net).double(), features.shape[1]
    tries = features.double() * torch.logspace(-2, 3, len(features))[:, None]
    try:
        bias = exact(torch.zeros(1, width, dtype=torch.float64))[0]
        weight = exact(torch.eye(width, dtype=torch.float64)) - bias
        if not torch.allclose(exact(tries), tries @ weight + bias, rtol=1e-7, atol=1e-7):
            return None
    except RuntimeError:  # It works in float32 alone.
        return None
    values = {"weight": weight, "bias": bias}
    constants = {name: numpy_helper.from_array(own.float().numpy()) for name, own in values.items()}
    nodes = [helper.make_node("Constant", [], [n], value=own) for n, own in constants.items()]
    nodes.append(helper.make_node("Gemm", ["features", *constants], ["embedding"]))
    ends = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", size])]
        for name, size in (("features", width), ("embedding", len(bias)))
    ]
    return helper.make_model(helper.make_graph(nodes, "head", ends[0], ends[1]))


def _joined(model: onnx.ModelProto, head: onnx.ModelProto, keep_opset: bool) -> onnx.ModelProto:
    if not keep_opset:
        opset = max(own.version for m in (model, head) for own in m.opset_import if not own.domain)
        try:
            model, head = (onnx.version_converter.convert_version(m, opset) for m in (model, head))
        except (RuntimeError, onnx.version_converter.ConvertError) as error:
            raise InputError(f"The recogniser is too old to take this head: {error}") from None
        model.ir_version = max(model.ir_version, head.ir_version)
    # The recogniser may itself be an exported model, so the new names must be new to it too.
    graph = model.graph
    added = onnx.compose.add_prefix_graph(head.graph, f"head_{len(graph.node)}/")
    graph.node.append(
        helper.make_node("Identity", [graph.output.pop().name], [added.input[0].name])
    )
    graph.node.extend(added.node)
    graph.initializer.extend(added.initializer)
    graph.output.extend(added.output)
    batch = image_input(model)[0].type.tensor_type.shape.dim[0]
    graph.output[0].type.tensor_type.shape.dim[0].CopyFrom(batch)
    return model
