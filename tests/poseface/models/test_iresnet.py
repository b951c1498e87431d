import os

import pytest
import torch
from torch.nn import functional

from poseface.errors import InputError
from poseface.models.backbones import build_backbone
from poseface.models.settings import BackboneSettings


def build(backbone, side=16):
    return build_backbone(BackboneSettings(backbone=str(backbone), image_size=side), seed=0).eval()


def test_its_tensors_are_named_and_shaped_as_insightfaces(assets):
    lines = (assets / "models/iresnet50_keys.tsv").read_text().splitlines()
    ours = {name: str(list(t.shape)) for name, t in build("iresnet50", 112).state_dict().items()}
    assert ours == dict(line.split("\t") for line in lines)


@torch.no_grad()
def test_a_checkpoint_computes_what_its_description_says(tmp_path):
    weights = build("iresnet34").state_dict()
    for name, tensor in weights.items():
        if tensor.ndim == 1:
            tensor.uniform_(0.5, 1) if "var" in name else tensor.uniform_(-0.5, 0.5)
    torch.save({f"module.{n}": t for n, t in weights.items()}, tmp_path / "backbone.pth")

    def norm(x, name):
        parts = (weights[f"{name}.{p}"] for p in ("running_mean", "running_var", "weight", "bias"))
        return functional.batch_norm(x, *parts)

    def conv(x, name, stride=1):
        kernel = weights[f"{name}.weight"]
        return functional.conv2d(x, kernel, stride=stride, padding=kernel.shape[2] // 2)

    images = torch.randn(2, 3, 16, 16)
    x = functional.prelu(norm(conv(images, "conv1"), "bn1"), weights["prelu.weight"])
    for stage, count in enumerate((3, 4, 6, 3), start=1):
        for block in range(count):
            at = f"layer{stage}.{block}."
            y = norm(conv(norm(x, at + "bn1"), at + "conv1"), at + "bn2")
            y = conv(
                functional.prelu(y, weights[at + "prelu.weight"]), at + "conv2", 1 + (not block)
            )
            x = x if block else norm(conv(x, at + "downsample.0", 2), at + "downsample.1")
            x = x + norm(y, at + "bn3")
    x = functional.linear(norm(x, "bn2").flatten(1), weights["fc.weight"], weights["fc.bias"])
    torch.testing.assert_close(build(tmp_path / "backbone.pth")(images), norm(x, "features"))


def test_a_pickle_is_never_run_and_a_wrong_file_names_its_fault(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    torch.save({"fc.weight": Trap()}, file := tmp_path / "backbone.pth")
    with pytest.raises(InputError, match="could run code"):
        build(file)
    assert not (tmp_path / "sprung").exists()
    torch.save(build("iresnet18").state_dict(), file)
    with pytest.raises(
        InputError, match=r"fc.weight is \[512, 512\], and should be \[512, 25088\]"
    ):
        build(file, 112)
    file.write_bytes(file.read_bytes()[:1000])
    with pytest.raises(InputError, match="damaged"):
        build(file)
