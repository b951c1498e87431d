"""ONNX Runtime is the oracle for what a converted graph computes, and torch for its gradients."""

import numpy as np
import onnx
import onnxruntime
import pytest
import timm
import torch
from onnx import helper
from torch import nn
from torch.nn import functional

from poseface.errors import InputError
from poseface.models import cpu_gradients
from poseface.models.onnx_export import mirror_averaged
from poseface.models.onnx_module import build
from poseface.models.settings import BackboneSettings
from support.makers import linear_recogniser

SIDE = 32
IMAGES = np.random.default_rng(1).uniform(-1, 1, (3, 3, SIDE, SIDE)).astype(np.float32)


class Recogniser(nn.Sequential):
    """The layers of iResNets and MobileFaceNets, with AdaFace's normalised output."""

    def __init__(self):
        super().__init__(
            nn.BatchNorm2d(3),
            nn.Conv2d(3, 8, 3, 2, 1),
            nn.PReLU(8),
            nn.Conv2d(8, 8, 3, 2, 1, groups=8),
            nn.MaxPool2d(2),
            nn.Conv2d(8, 8, 4, groups=8),
            nn.Flatten(),
            nn.Linear(8, 16),
            nn.BatchNorm1d(16),
        )

    def forward(self, images):
        return functional.normalize(super().forward(images))


NETWORKS = {
    "convolutional": Recogniser,
    "transformer": lambda: timm.create_model(
        "vit_tiny_patch16_224", img_size=SIDE, depth=1, embed_dim=24, num_classes=16
    ),
}


def run(model, images=IMAGES):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return session.run(None, {session.get_inputs()[0].name: images})[0]


def converted(file):
    return build(BackboneSettings(backbone=str(file), image_size=SIDE, trainable=True))


@pytest.mark.parametrize("kind", NETWORKS)
def test_a_graph_converts_trains_and_is_written_back(kind, tmp_path):
    torch.manual_seed(0)
    given, file = torch.from_numpy(IMAGES), tmp_path / "model.onnx"
    net = NETWORKS[kind]().eval()
    torch.onnx.export(net, (given,), file, dynamic_shapes=({0: "batch"},), verbose=False)
    module = converted(file)
    before = module(given)
    torch.testing.assert_close(before, net(given), atol=1e-5, rtol=1e-4)

    before[:, 0].sum().backward()
    assert all(each.grad is not None for each in module.parameters())
    torch.optim.Adam(module.parameters(), 1e-2).step()
    after = module(given).detach().numpy()
    assert not np.allclose(after, before.detach(), atol=1e-3)
    onnx.checker.check_model(trained := module.to_onnx())
    np.testing.assert_allclose(run(trained), after, atol=1e-4)

    both = (after + run(trained, IMAGES[..., ::-1].copy())) / 2
    np.testing.assert_allclose(run(mirror_averaged(trained)), both, atol=1e-4)


def test_a_graph_that_cannot_be_converted_says_why(tmp_path):
    linear_recogniser(file := tmp_path / "odd.onnx", side=SIDE)
    model = onnx.load(file)
    model.graph.node[-1].output[0] = "linear"
    model.graph.node.append(helper.make_node("Softsign", ["linear"], ["y"]))
    onnx.save(model, file)
    with pytest.raises(InputError, match=r"odd\.onnx cannot be trained: it uses Softsign"):
        converted(file)


@pytest.mark.parametrize(
    ("side", "kernel", "stride", "padding"), [(8, 3, 2, 1), (7, 3, 2, 0), (5, 5, 1, 0)]
)
def test_the_quick_gradients_are_torchs(side, kernel, stride, padding):
    torch.manual_seed(0)
    shapes = (2, 4, side, side), (4, 1, kernel, kernel), (4,), (4,)
    given = x, weight, bias, slope = [torch.randn(each, requires_grad=True) for each in shapes]
    quick = cpu_gradients.conv2d(x, weight, bias, [stride] * 2, [padding] * 2, 4)
    plain = functional.conv2d(x, weight, bias, stride, padding, 1, 4)
    outputs = cpu_gradients.prelu(quick, slope), functional.prelu(plain, slope)
    found = [torch.autograd.grad(each.square().sum(), given) for each in outputs]
    torch.testing.assert_close(*found, atol=1e-3, rtol=1e-4)
