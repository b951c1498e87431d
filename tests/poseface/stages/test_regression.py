from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from torch import nn

from poseface.data.table import FaceTable
from poseface.data.writing import write_table
from poseface.errors import InputError
from poseface.models.regressor import Regressor
from poseface.stages.regression import train_regressor
from poseface.stages.regressor_settings import RECORD, RegressorSettings
from poseface.stages.shape_prediction import ShapePredictor
from poseface.stages.synthesis import synthesize_views
from poseface.synthesis.head import procedural_head
from poseface.synthesis.settings import SynthesisSettings
from poseface.training.worker import Worker
from support.photos import picture
from support.shapes import rendered

HEAD = procedural_head()
SMALL = {"width": 1 / 16, "image_size": 48, "batch_size": 32}


def train(folder, faces, **settings):
    write_table(faces, folder / "faces")
    settings = RegressorSettings(**SMALL | settings)
    train_regressor(folder / "net", Worker(), tables=[folder / "faces"], settings=settings)
    return folder / "net"


def test_it_beats_the_mean_shape_on_unseen_heads_and_can_replace_the_fit(folder):
    net = train(folder, seen := rendered(800, 1, 0), epochs=8, validation=0.02)
    unseen = rendered(100, 1, 0, seed=1)
    fits = ShapePredictor(net, HEAD)(np.stack([face.image for face in unseen]))

    def shapes(faces):
        return np.array([HEAD.shape(f.shape_parameters, f.expression_parameters) for f in faces])

    def errors_cm(guessed):
        return np.linalg.norm(guessed - true, axis=2).mean(1)

    true = shapes(unseen)
    own = errors_cm(np.array([HEAD.shape(fit.identity, fit.expression) for fit in fits]))
    for mean in (HEAD.mean, shapes(seen[::3]).mean(0)):
        gain = errors_cm(mean) - own
        print(f"regressor {own.mean():.3f} cm, mean shape {errors_cm(mean).mean():.3f} cm")
        assert gain.mean() > 2 * gain.std() / np.sqrt(len(gain))

    bare = [replace(face, landmarks=None, yaw_deg=None) for face in unseen[:2]]
    write_table(bare, folder / "bare")
    settings = SynthesisSettings(step_deg=90, regressor=str(net))
    synthesize_views(folder / "views", Worker(), tables=[folder / "bare"], settings=settings)
    stored = list(FaceTable(folder / "views").column("shape_parameters"))
    np.testing.assert_allclose(stored[::2], [fit.identity for fit in fits[:2]], atol=1e-4)


def test_another_model_s_labels_train_it_though_they_are_longer_and_lack_a_scale(folder):
    random = np.random.default_rng(0)
    theirs = {"shape_model": None, "scale": None, "translation": None}
    faces = [
        replace(face, shape_parameters=random.normal(5e4, 1e3, 199), **theirs)
        for face in rendered(10, 2, 6)
    ]
    faces[0] = replace(faces[0], shape_parameters=None)
    net = train(folder, faces, epochs=1)
    record = (net / RECORD).read_json()
    assert record["faces"] + record["held_out_faces"] == len(faces) - 1
    (fit,) = ShapePredictor(net, HEAD)(picture(0)[None])
    assert fit.identity == pytest.approx(np.full(30, 5e4), rel=0.1)
    assert np.isfinite(fit.pose.yaw_deg)
    assert np.isnan(fit.pose.scale)
    settings = SynthesisSettings(regressor=str(net))
    with pytest.raises(InputError, match="outside the shape model's range"):
        synthesize_views(folder / "views", Worker(), tables=[folder / "faces"], settings=settings)


def test_bad_labels_are_refused(folder):
    first, *others = rendered(10, 2, 6)[:16]
    cases = {
        "no shape_parameters": [replace(first, shape_parameters=None)],
        "finite numbers": [replace(first, expression_parameters=np.full(29, np.inf)), *others],
        "different morphable models": [replace(first, shape_model="other"), *others],
        "Too few people": others[:4],
    }
    for message, faces in cases.items():
        with pytest.raises(InputError, match=message):
            train(folder / message, faces)


def test_a_regressor_that_is_absent_damaged_or_for_another_model_is_refused(folder):
    net = train(folder, rendered(10, 2, 6)[:16], epochs=1)
    with pytest.raises(InputError, match="model procedural, and this one is other"):
        ShapePredictor(net, replace(HEAD, name="other"))
    with pytest.raises(InputError, match="not a trained regressor"):
        ShapePredictor(folder / "faces", HEAD)
    (net / "weights.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="damaged"):
        ShapePredictor(net, HEAD)


def test_from_imagenet_it_starts_as_vgg16_with_average_pooling(monkeypatch):
    torch.manual_seed(0)
    # The published layers with random weights, less the classifier's 120 million.
    monkeypatch.setattr(timm.models.vgg, "ConvMlp", lambda *_, **__: nn.Identity())
    vgg = timm.create_model("vgg16_bn.tv_in1k", False, num_classes=0).eval()
    monkeypatch.setattr(timm, "create_model", lambda *_, **__: vgg)
    net = Regressor(1, 64).eval()
    net.start_from_imagenet()

    images, maps = torch.rand(2, 3, 64, 64), []
    net.halvings[-1].register_forward_hook(lambda *call: maps.append(call[2]))
    assert [head.shape[1] for head in net(2 * images - 1)] == [30, 29, 7]
    mean, deviation = (
        torch.tensor(vgg.pretrained_cfg[key])[:, None, None] for key in ("mean", "std")
    )
    layers = [nn.AvgPool2d(2) if isinstance(a, nn.MaxPool2d) else a for a in vgg.features]
    expected = nn.Sequential(*layers)((images - mean) / deviation)
    torch.testing.assert_close(maps[0], expected, rtol=1e-3, atol=1e-4 * expected.max().item())
