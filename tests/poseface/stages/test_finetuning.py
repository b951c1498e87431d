import math

import numpy as np
import pytest
import torch
from poseface.stages.pose_trials import refit, score_training_set
from poseface.stages.recogniser import export_recogniser, recogniser_features
from torch.nn.functional import linear

from poseface.data.pose_grid import Grid
from poseface.data.selection import Selection
from poseface.evaluation.pose_sets.enrolment import Enrolment, Protocol
from poseface.models.arcface import arcface_loss
from poseface.models.recogniser import open_recogniser
from poseface.models.settings import BackboneSettings
from poseface.stages import features, finetuning, sources
from poseface.stages.artefacts import FeatureCache, read_weights
from poseface.training.settings import FineTuningSettings, ReconstructionSettings, TrainingSet
from poseface.training.worker import Worker
from support.makers import linear_recogniser
from support.stages import PEOPLE

IRESNET = BackboneSettings(backbone="iresnet18", image_size=16)
EVERYTHING = TrainingSet(poses="all", mirror=False)


def cache(out, heads, recogniser, **network):
    faces = {"tables": [heads], "people": PEOPLE, "probe_px": 8}
    recogniser_features(out, Worker(), **faces, settings=recogniser, seed=0, **network)
    return out


def tune(out, heads, recogniser, body, training_set=EVERYTHING, validation=PEOPLE[:4], **settings):
    history = finetuning.finetune(
        out,
        Worker(),
        tables=[heads],
        people=PEOPLE,
        validation=validation,
        grid=Grid.of(Selection([heads]).labels, 15),
        training_set=training_set,
        recogniser=recogniser,
        settings=FineTuningSettings(**{"epochs": 2, "precision": "float32"} | settings),
        seed=0,
        body_features=body,
    )
    assert history[-1]["loss"]["total"] < history[1]["loss"]["total"]
    return read_weights(out)


def test_focal_arcface_equals_its_formula_and_has_gradients_at_the_poles():
    cosines = torch.tensor(
        [[0.3, 0.1, -0.2], [1.0, -1.0, 0.9], [-1.0, 0.0, 1.0]], requires_grad=True
    )
    plain = []
    for own, *others in cosines.tolist():
        angle = math.acos(own) + 0.5
        widened = math.cos(angle) if angle <= math.pi else own - 0.5 * math.sin(0.5)
        chance = math.exp(8 * widened) / sum(math.exp(8 * c) for c in (widened, *others))
        plain.append(-((1 - chance) ** 2) * math.log(chance))
    loss = arcface_loss(cosines, torch.zeros(3, dtype=torch.long), 8, 0.5, focus=2)
    assert loss.item() == pytest.approx(np.mean(plain), abs=1e-3)
    assert torch.autograd.grad(loss, cosines)[0].isfinite().all()


def test_only_the_sets_faces_train_and_only_turned_ones_are_mirrored(heads, folder, monkeypatch):
    seen, take = [], sources.Photos.take

    def spy(self, rows, mirror, shift_px):
        seen.extend(zip(rows.tolist(), mirror.tolist(), strict=True))
        return take(self, rows, mirror, shift_px)

    monkeypatch.setattr(sources.Photos, "take", spy)
    tiny = BackboneSettings(width=0.125, image_size=16)
    tune(folder, heads, tiny, None, TrainingSet(poses="0..50", mirror=True), layers="all", epochs=4)
    rows = list(enumerate(Selection([heads]).labels.to_pylist()))
    own = [
        (n, r["yaw_deg"])
        for n, r in rows
        if r["identity"] in PEOPLE[4:] and -7.5 <= r["yaw_deg"] <= 52.5
    ]
    assert set(seen) == {(n, False) for n, _ in own} | {(n, True) for n, yaw in own if yaw > 7.5}


def test_the_last_layer_learns_alike_from_the_cache_from_disk_and_from_photos(
    heads, folder, monkeypatch
):
    monkeypatch.setattr(features, "_VALUES_A_FILE", 1)
    body = cache(folder / "body", heads, IRESNET, body_only=True)
    assert len(body.children()) == 2
    mirrored = TrainingSet(poses="all", mirror=True)
    settings = {"optimiser": "sgd", "learning_rate": 1e-3, "freeze_batch_norm": True}
    held = tune(folder / "held", heads, IRESNET, body, mirrored, **settings)
    assert {name.split(".")[0] for name in held} == {"last", "centres"}

    monkeypatch.setattr(sources, "_MOST_VALUES_HELD", 0)
    streamed = tune(folder / "streamed", heads, IRESNET, body, mirrored, **settings)
    torch.testing.assert_close(streamed, held, rtol=0, atol=0)

    whole, last = finetuning.cut(IRESNET, 0)
    monkeypatch.setattr(finetuning, "cut", lambda *_: (whole.requires_grad_(False), last))
    plain = tune(folder / "plain", heads, IRESNET, None, mirrored, layers="all", **settings)
    torch.testing.assert_close({name: plain[name] for name in held}, held, rtol=0, atol=1e-3)


@pytest.mark.parametrize("kind", ["iresnet", "onnx", "whole"])
def test_the_exported_model_gives_what_was_scored(heads, folder, kind):
    linear_recogniser(f"{folder}/frozen.onnx")
    recogniser = {
        "iresnet": IRESNET,
        "onnx": BackboneSettings(backbone=f"{folder}/frozen.onnx"),
        "whole": BackboneSettings(width=0.125, image_size=16),
    }[kind]
    body = None if kind == "whole" else cache(folder / "body", heads, recogniser, body_only=True)
    tuned, layers = folder / "tuned", "last" if body else "all"
    tune(tuned, heads, recogniser, body, validation=(), layers=layers)
    cached = cache(folder / "features", heads, recogniser, finetuned=tuned, body_features=body)
    faces = Selection([heads])
    protocol, settings = Protocol.of(faces.labels, 15), ReconstructionSettings(epochs=2)
    shared = {"protocol": protocol, "training_set": EVERYTHING, "seed": 0}
    history = score_training_set(
        Worker(),
        start=cached,
        finetuned=[tuned],
        features=[cached],
        validation=[PEOPLE[:4]],
        enrolment=Enrolment(gallery="all", mirrors=True, probes="all"),
        reconstruction=settings,
        **shared,
    )
    assert [step["epoch"] for step in history] == [0, 1, 2, 3]

    refit(
        last := folder / "refit",
        Worker(),
        finetuned=tuned,
        features=cached,
        settings=settings,
        **shared,
    )
    export_recogniser(
        folder, Worker(), settings=recogniser, seed=0, finetuned=tuned, reconstruction=last
    )
    model = open_recogniser(folder / "model.onnx")
    expected = linear(FeatureCache(cached).read().views[0], **read_weights(last))
    np.testing.assert_allclose(model(faces.pixels(model.size())), expected, atol=1e-3)
