"""The export stage: writes a model as ONNX, by InsightFace's convention."""

import logging
import warnings
from collections.abc import Mapping, Sequence

import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from poseface.location import Location
from poseface.models.backbones import build_backbone
from poseface.models.embedding import EmbeddingNet
from poseface.models.onnx_export import standardised
from poseface.models.onnx_files import STANDARD, image_input
from poseface.models.recogniser import model_file
from poseface.models.settings import BackboneSettings
from poseface.stages.artefacts import read_weights
from poseface.stages.trunk import load_embedding_net
from poseface.stages.worker import Worker

Linear = Mapping[str, Tensor]
"""A layer's `weight` and `bias`."""


@torch.no_grad()
def export_model(
    out: Location,
    worker: Worker,
    *,
    settings: BackboneSettings,
    seed: int,
    embedding: Location | None = None,
    reconstruction: Location | None = None,
) -> None:
    """Write `model.onnx`: the untrained backbone, or the identity feature after these stages."""
    if worker.rank != 0:
        return
    if embedding is None:
        write_model(out, settings, build_backbone(settings, seed), layers=[])
        return
    net = load_embedding_net(embedding, settings)
    if reconstruction:
        net.load_state_dict(read_weights(reconstruction), strict=False)
    write_model(out, settings, net.backbone, [_head_as_linear(net)])


def write_model(
    out: Location, settings: BackboneSettings, backbone: nn.Module, layers: Sequence[Linear]
) -> None:
    """The backbone and then these layers. A frozen recogniser's own file takes its place."""
    if settings.frozen:
        model = standardised(model_file(settings.backbone), settings)
    else:
        model = _to_onnx(backbone, settings.input_px)
    for layer in layers:
        _append_linear(model, **layer)
    helper.set_model_props(model, {STANDARD: "RGB [batch, 3, height, width] in [-1, 1]"})
    (out / "model.onnx").write_bytes(model.SerializeToString())


def _to_onnx(backbone: nn.Module, side_px: int) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            backbone.eval(),
            (torch.zeros(2, 3, side_px, side_px),),
            input_names=["image"],
            output_names=["features"],
            dynamic_shapes=({0: "batch"},),
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    # The exporter notes each node's stack trace, which holds paths of the machine that trained it.
    for node in model.graph.node:
        node.ClearField("metadata_props")
    return model


def _head_as_linear(net: EmbeddingNet) -> Linear:
    """From the backbone to the identity feature, every layer is affine, so they fold into one."""
    linear, norm = net.rich
    assert isinstance(linear, nn.Linear)
    assert isinstance(norm, nn.BatchNorm1d)
    rich = nn.utils.fuse_linear_bn_eval(linear, norm)
    return {"weight": net.identity.weight @ rich.weight, "bias": net.identity(rich.bias)}


def _append_linear(model: onnx.ModelProto, weight: Tensor, bias: Tensor) -> None:
    graph = model.graph
    features = graph.output.pop().name
    # The backbone may itself be an exported model, so the new names must be new to it too.
    flat, weights, biases, output = (
        f"{name}_{len(graph.node)}" for name in ("flat", "weight", "bias", "embedding")
    )
    graph.initializer.extend(
        [
            numpy_helper.from_array(weight.numpy(), weights),
            numpy_helper.from_array(bias.numpy(), biases),
        ]
    )
    graph.node.append(helper.make_node("Flatten", [features], [flat]))
    graph.node.append(helper.make_node("Gemm", [flat, weights, biases], [output], transB=1))
    batch = image_input(model)[0].type.tensor_type.shape.dim[0]
    shape = [batch.dim_param or batch.dim_value or None, len(bias)]
    graph.output.append(helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, shape))
