import math

import numpy as np
import pytest
import torch
from torch.nn.functional import linear

from poseface.data.pose_grid import Grid
from poseface.data.selection import Selection
from poseface.evaluation.pose_sets.enrolment import Enrolment, Protocol
from poseface.methods.finetuning import FineTuningSettings
from poseface.methods.reconstruction import ReconstructionSettings
from poseface.models.arcface import arcface_loss
from poseface.models.backbones import build_backbone
from poseface.models.settings import BackboneSettings
from poseface.models.weights import read_weights, under
from poseface.stages import features, sources
from poseface.stages.artefacts import read_features
from poseface.stages.trial import cross_validate
from poseface.training.trainees import PoseSet
from poseface.training.worker import Worker
from support.makers import linear_recogniser
from support.stages import PEOPLE, SCORING, first_stage, pixels_for, second_stage

IRESNET = BackboneSettings(backbone="iresnet18", image_size=16)


def pose_set(heads, poses="all", mirror=False):
    return PoseSet(grid=Grid.of(Selection([heads]).labels, 15), poses=poses, mirror=mirror)


def tune(out, heads, recogniser, trainees, validation=PEOPLE[:4], **settings):
    own = FineTuningSettings(**{"epochs": 2, "precision": "float32"} | settings)
    scoring = SCORING.with_(probe_px=8)
    model = first_stage(out, heads, recogniser, own, None, validation, trainees, scoring)
    assert model.history[-1]["loss"]["total"] < model.history[1]["loss"]["total"]
    return model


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
    seen, take = [], sources.Photos.fetch

    def spy(self, rows, mirror):
        seen.extend(zip(rows.tolist(), mirror.tolist(), strict=True) if mirror is not False else ())
        return take(self, rows, mirror)

    monkeypatch.setattr(sources.Photos, "fetch", spy)
    tiny = BackboneSettings(width=0.125, image_size=16)
    tune(folder, heads, tiny, pose_set(heads, "0..50", mirror=True), layers="all", epochs=4)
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
    def weights(name, **changes):
        settings = {"optimiser": "sgd", "learning_rate": 1e-3, "freeze_batch_norm": True}
        tune(folder / name, heads, IRESNET, pose_set(heads, mirror=True), **settings | changes)
        return read_weights(folder / name)

    monkeypatch.setattr(features, "VALUES_AT_ONCE", 1)
    held = weights("held")
    assert len((folder / "held/body").children()) == 2
    assert {name.rpartition(".")[0] for name in held} == {"backbone.0", "backbone.1", "classifier"}

    monkeypatch.setattr("poseface.stages.mapped._MOST_BYTES_HELD", 0)
    torch.testing.assert_close(weights("streamed"), held, rtol=0, atol=0)

    whole = build_backbone(IRESNET, 0)
    for layer in [*whole.children()][:-2]:
        layer.requires_grad_(False)
    monkeypatch.setattr("poseface.stages.first_stage.build_backbone", lambda *_: whole)
    plain = weights("plain", layers="all")
    for cached, own in (
        ("backbone.0.", "backbone.fc."),
        ("backbone.1.", "backbone.features."),
        ("classifier.", "classifier."),
    ):
        torch.testing.assert_close(under(own, plain), under(cached, held), rtol=0, atol=1e-3)


@pytest.mark.parametrize("kind", ["iresnet", "onnx", "whole"])
def test_the_exported_model_gives_what_was_scored(heads, folder, kind):
    linear_recogniser(f"{folder}/frozen.onnx")
    recogniser = {
        "iresnet": IRESNET,
        "onnx": BackboneSettings(backbone=f"{folder}/frozen.onnx"),
        "whole": BackboneSettings(width=0.125, image_size=16),
    }[kind]
    trainees, layers = pose_set(heads), "all" if kind == "whole" else "last"
    tuned = tune(folder / "tuned", heads, recogniser, trainees, validation=(), layers=layers)
    validating = tune(folder / "fold", heads, recogniser, trainees, layers=layers)
    protocol, settings = (
        Protocol.of(Selection([heads]).labels, 15),
        ReconstructionSettings(epochs=2),
    )
    history = cross_validate(
        Worker(),
        folds=[validating.fold],
        scoring=Enrolment(**dict(protocol), probe_px=8, gallery="all", mirrors=True, probes="all"),
        settings=settings.after(tuned.settings),
        seed=0,
        untrained=tuned.fold.features,
    )
    assert [step["epoch"] for step in history] == [0, 1, 2, 3]

    model = second_stage(last := folder / "refit", tuned, settings).exported(folder)
    scored = read_features(tuned.fold.features).views[0] / read_weights(last, "unit")["unit"]
    expected = linear(scored, **under("identity.", read_weights(last)))
    np.testing.assert_allclose(model(pixels_for(model, heads)), expected, atol=1e-3)
