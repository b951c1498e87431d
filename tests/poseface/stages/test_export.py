import numpy as np
import onnx
import pytest
import torch

from poseface.data.selection import Selection
from poseface.methods.model import Untrained
from poseface.models.backbones import build_backbone, to_input
from poseface.models.weights import read_weights
from poseface.stages.artefacts import read_features
from support.makers import linear_recogniser
from support.stages import (
    SMALL_NET,
    exported,
    first_stage,
    pixels_for,
    second_stage,
    tiny,
    tiny_head,
)


@pytest.mark.parametrize("backbone", ["casia", "timm/test_resnet", "frozen", "symmetric"])
def test_the_onnx_model_matches_torch(heads, folder, backbone):
    options = {"backbone": backbone, "pretrained": False}
    if backbone == "symmetric":
        options = {"symmetric": True}
    if backbone == "frozen":
        options["backbone"] = f"{folder}/recogniser.onnx"
        linear_recogniser(options["backbone"])
    first = first_stage(folder / "embedding", heads, *tiny(**options))
    tuned = second_stage(folder / "refit", first, tiny_head(learning_rate=1e-2))

    weights = read_weights(folder / "refit")
    expected = read_features(first.fold.features).views @ weights["identity.weight"].T
    expected /= float(read_weights(folder / "refit", "unit")["unit"])
    expected, mirrored = expected + weights["identity.bias"]
    model = tuned.exported(folder)
    found = model(pixels := pixels_for(model, heads))
    assert found.shape == (96, 24 if backbone == "frozen" else 256)
    np.testing.assert_allclose(found, expected, atol=1e-4 * float(expected.abs().max()))
    found = model(pixels[:, :, ::-1])
    np.testing.assert_allclose(found, mirrored, atol=1e-4 * float(expected.abs().max()))


@pytest.mark.parametrize("frozen", [False, True])
def test_a_users_non_linear_head_is_exported_as_it_was_scored(heads, folder, frozen):
    linear_recogniser(folder / "m.onnx")
    backbone = {"backbone": f"{folder}/m.onnx"} if frozen else SMALL_NET
    first = first_stage(folder / "embedding", heads, *tiny(**backbone))
    settings = tiny_head(method="support.own_code:Residual", method_args={"hidden": 5})
    tuned = second_stage(folder / "refit", first, settings)
    assert read_weights(folder / "refit")["residual.0.weight"].shape == (5, 24 if frozen else 512)
    model, expected = tuned.exported(folder), tuned.embeddings()[0]
    assert "Tanh" in {node.op_type for node in onnx.load(f"{folder}/model.onnx").graph.node}
    found = model(pixels_for(model, heads))
    np.testing.assert_allclose(found, expected, atol=1e-4 * float(expected.abs().max()))


@torch.no_grad()
def test_the_untrained_model_is_the_backbone_alone(heads, folder):
    settings, pixels = tiny()[0], Selection([heads]).pixels((24, 24))
    expected = build_backbone(settings, seed=0).eval()(to_input(torch.from_numpy(pixels)))
    found = exported(folder, Untrained(settings, seed=0))(pixels)
    np.testing.assert_allclose(found, expected, atol=1e-8, rtol=1e-3)
