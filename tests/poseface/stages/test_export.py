import numpy as np
import onnx
import pytest
import torch
from poseface.stages.reconstruction import refit

from poseface.data.selection import Selection
from poseface.models.backbones import build_backbone, to_input
from poseface.models.recogniser import open_recogniser
from poseface.stages.artefacts import FeatureCache, read_weights
from poseface.stages.export import export_model
from poseface.stages.features import backbone_features
from poseface.training.settings import EmbeddingSettings, ReconstructionSettings
from poseface.training.worker import Worker
from support.makers import linear_recogniser
from support.stages import PEOPLE, TINY, cache, embed


def exported(folder, heads, settings, **stages):
    export_model(folder, Worker(), settings=settings, seed=0, **stages)
    onnx.checker.check_model(f"{folder}/model.onnx", full_check=True)
    assert b"site-packages" not in (folder / "model.onnx").read_bytes()
    model = open_recogniser(folder / "model.onnx")
    return model(Selection([heads]).pixels(model.size()))


@pytest.mark.parametrize("backbone", ["casia", "timm/test_resnet", "frozen", "symmetric"])
def test_the_onnx_model_matches_torch(heads, folder, backbone):
    options, frozen = {"backbone": backbone, "pretrained": False}, None
    if backbone == "symmetric":
        options = {"symmetric": True}
    if backbone == "frozen":
        options["backbone"], frozen = f"{folder}/recogniser.onnx", folder / "frozen"
        linear_recogniser(options["backbone"])
    settings = EmbeddingSettings(**TINY | options)
    if frozen:
        faces = {"tables": [heads], "people": PEOPLE, "mirrored": True}
        backbone_features(frozen, Worker(), **faces, settings=settings, seed=0)
    embed(embedding := folder / "embedding", heads, frozen_features=frozen, **options)
    features = cache(folder / "features", heads, embedding, frozen_features=frozen, **options)
    tuning = ReconstructionSettings(epochs=2, learning_rate=1e-2)
    refit(
        tuned := folder / "refit",
        Worker(),
        embedding=embedding,
        features=features,
        settings=tuning,
        seed=0,
    )

    weights = read_weights(tuned)
    expected = FeatureCache(features).read().views @ weights["identity.weight"].T
    expected, mirrored = expected + weights["identity.bias"]
    found = exported(folder, heads, settings, embedding=embedding, reconstruction=tuned)
    assert found.shape == (96, 256)
    np.testing.assert_allclose(found, expected, atol=1e-4 * float(expected.abs().max()))
    model = open_recogniser(folder / "model.onnx")
    found = model(Selection([heads]).pixels(model.size())[:, :, ::-1])
    np.testing.assert_allclose(found, mirrored, atol=1e-4 * float(expected.abs().max()))


@torch.no_grad()
def test_the_untrained_model_is_the_backbone_alone(heads, folder):
    settings = EmbeddingSettings(**TINY)
    images = to_input(torch.from_numpy(Selection([heads]).pixels((24, 24))))
    expected = build_backbone(settings, seed=0).eval()(images)
    np.testing.assert_allclose(exported(folder, heads, settings), expected, atol=1e-8, rtol=1e-3)
