import numpy as np
import pytest
import torch

from poseface.errors import InputError
from poseface.location import Location
from poseface.models.backbones import build_backbone, feature_count, to_input
from poseface.models.recogniser import open_recogniser
from poseface.models.settings import BUILT_IN, BackboneSettings
from support.makers import linear_recogniser

PIXELS = np.random.default_rng(0).integers(256, size=(3, 16, 16, 3), dtype=np.uint8)


@pytest.mark.parametrize(
    ("name", "image_size", "features"),
    [("casia", "auto", 320), ("timm/resnet18", "auto", 512), ("timm/test_vit", 64, 64)],
)
def test_backbones_give_one_vector_a_face(name, image_size, features):
    settings = BackboneSettings(backbone=name, image_size=image_size, pretrained=False)
    assert feature_count(build_backbone(settings, seed=0), settings) == features


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_registered_backbone_trains_and_keeps_faces_apart(name):
    backbone = build_backbone(BackboneSettings(backbone=name, image_size=16), seed=0)
    images = to_input(torch.tensor(PIXELS))
    features = backbone.train()(images)
    assert features.shape[:-1] == (3,)
    features.square().sum().backward()
    assert all(p.grad.isfinite().all() for p in backbone.parameters() if p.requires_grad)
    with torch.no_grad():
        together, alone = backbone.eval()(images)[:1], backbone(images[:1])
    torch.testing.assert_close(alone, together, rtol=0, atol=1e-4 * together.abs().max().item())


def test_a_timm_model_sees_images_as_it_was_trained_to():
    backbone = build_backbone(
        BackboneSettings(backbone="timm/resnet18", pretrained=False), 0
    ).eval()
    imagenet = (PIXELS / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    expected = backbone.net(torch.tensor(imagenet).float().permute(0, 3, 1, 2))
    images = to_input(torch.tensor(PIXELS))
    assert images.is_contiguous(memory_format=torch.channels_last)
    torch.testing.assert_close(backbone(images), expected, atol=1e-5, rtol=1e-4)


def test_a_wrong_timm_name_gets_the_nearest():
    with pytest.raises(InputError, match=r"Did you mean timm/resnet18\?"):
        build_backbone(BackboneSettings(backbone="timm/resnett18"), 0)


@pytest.mark.parametrize("threads", [1, 3, 16])
@pytest.mark.parametrize("batch", ["batch", 1])
def test_a_recogniser_gets_rgb_planes_from_minus_one_to_one(folder, batch, threads):
    pixels = np.random.default_rng(0).integers(256, size=(11, 16, 16, 3), dtype=np.uint8)
    matrix = linear_recogniser(folder / "m.onnx", batch=batch)
    expected = (pixels.transpose(0, 3, 1, 2).reshape(11, -1) / 255 * 2 - 1) @ matrix
    np.testing.assert_allclose(
        open_recogniser(folder / "m.onnx", threads)(pixels), expected, atol=1e-3
    )


def test_what_is_not_a_recogniser_is_refused(folder, assets):
    (folder / "junk.onnx").write_bytes(b"junk")
    (folder / "yunet.onnx").write_bytes((assets / "models/yunet.onnx").read_bytes())
    for name, message in {
        "absent": "not exist",
        "junk": "not a usable",
        "yunet": "not a rec",
    }.items():
        with pytest.raises(InputError, match=message):
            open_recogniser(folder / f"{name}.onnx")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("no_module", "but gave str"),
        ("no_argument", r"own_code.py, line \d+\) cannot be called that way"),
        ("feature_map", r"must give \[batch, features\].*\[1, 4, 110, 110\]"),
    ],
)
def test_a_users_wrong_backbone_is_explained(name, message):
    with pytest.raises(InputError, match=message):
        build_backbone(BackboneSettings(backbone=f"support.own_code:{name}"), 0)


@pytest.mark.parametrize(
    ("name", "arguments", "features"),
    [
        ("support.own_code:small_net", {"features": "7"}, 7),
        ("timm/resnet10t", {"channels": [8, 8, 8, 12]}, 12),
    ],
)
def test_backbone_args_reach_the_backbone(name, arguments, features):
    settings = BackboneSettings(backbone=name, backbone_args=arguments, pretrained=False)
    assert feature_count(build_backbone(settings, seed=0), settings) == features


@pytest.mark.parametrize("name", ["support.own_code:small_net", "timm/resnet10t"])
def test_an_argument_that_the_backbone_lacks_is_named(name):
    with pytest.raises(InputError, match="unexpected keyword argument 'depht'"):
        build_backbone(
            BackboneSettings(backbone=name, backbone_args={"depht": 1}, pretrained=False), 0
        )


def test_weights_are_read_through_the_links_of_a_model_cache(tmp_path):
    import timm
    from safetensors.torch import save_file

    published = timm.create_model("resnet10t").state_dict()
    save_file(published, tmp_path / "80c49dee")
    (link := tmp_path / "model.safetensors").symlink_to("80c49dee")
    settings = BackboneSettings(backbone="timm/resnet10t", weights=str(Location.of(link)))
    assert torch.equal(
        build_backbone(settings, seed=1).net.conv1[0].weight, published["conv1.0.weight"]
    )

    linear_recogniser(tmp_path / "3f1a")
    (link := tmp_path / "model.onnx").symlink_to("3f1a")
    assert BackboneSettings(backbone=str(Location.of(link))).is_onnx
