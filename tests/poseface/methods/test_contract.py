"""What every registered method must do, and a user's own head."""

import math

import numpy as np
import pytest
import torch

from poseface.methods.papers import PAPERS
from poseface.methods.settings import FirstStageSettings
from poseface.models.settings import BackboneSettings
from posetune.study.reach import code_of
from support.stages import SMALL_NET, first_stage, interrupted, pixels_for, second_stage

BACKBONE = BackboneSettings(**SMALL_NET, image_size=16)
QUICK = {"epochs": 3, "batch_size": 16, "precision": "float32", "learning_rate": 1e-3}
METHODS = [
    *(pytest.param(paper, None, id=paper.FIRST.SECTION) for paper in PAPERS),
    *(
        pytest.param(paper, head, id=f"{paper.FIRST.SECTION}, {head}")
        for paper in PAPERS
        for head in (*paper.SECOND.HEADS, "support.own_code:Residual")
    ),
]
NOT_THE_DEFAULT = {
    "alpha": 5,
    "fewest_steps": 2,
    "sampled_people": "all",
    "augmentation": "support.own_code:noisy",
    "augmentation_args": {"deviation": 1},
    "batch_size": 3,
    "compile": True,
    "decay": 0.5,
    "decay_epochs": 1,
    "early_share": 0.5,
    "epochs": 1,
    "focus": 1,
    "freeze_batch_norm": True,
    "gamma_cross": 0.5,
    "gamma_identity": 0.5,
    "gamma_pair": 0.5,
    "gamma_self": 0.5,
    "input_channels": "bgr",
    "input_layout": "nhwc",
    "input_range": "0..255",
    "learning_rate": 1,
    "loss": "arcface",
    "loss_args": {},
    "loss_margin": 0.1,
    "loss_scale": 3.0,
    "margin_rad": 0.1,
    "max_grad_norm": 1e-3,
    "method_args": {"hidden": 3},
    "optimiser": "sgd",
    "optimiser_args": {"momentum": 0.5},
    "output": "other",
    "patience": 1,
    "precision": "bfloat16",
    "pretrained": False,
    "scale": 3,
    "schedule": "linear",
    "shift": 0.2,
    "terms": {},
    "trainable": True,
    "warmup_epochs": 1,
    "weight_decay": 0.1,
    "weights": "absent.safetensors",
    "width": 0.5,
}
"""For each setting that can be idle."""


def first_settings(paper):
    return paper.FIRST(**QUICK).for_probes(5)


def reads(code, attribute):
    return attribute in code_of(frozenset([code])).names


def with_idle_changed(settings, idle):
    assert idle
    return settings.with_(**{name: NOT_THE_DEFAULT[name] for name in idle})


def assert_same(one, other):
    assert one.history == other.history
    assert torch.equal(one.embeddings(), other.embeddings())


@pytest.mark.parametrize(("paper", "head"), METHODS)
class TestEveryMethod:
    @pytest.fixture
    def settings(self, paper, head):
        return paper.SECOND(**QUICK, fewest_steps=1, method=head) if head else first_settings(paper)

    @pytest.fixture
    def train(self, heads, folder, paper, head):
        first = head and first_stage(folder / "first", heads, BACKBONE, first_settings(paper))

        def train(name, settings, worker=None, backbone=BACKBONE):
            if first:
                return second_stage(folder / name, first, settings, worker)
            return first_stage(folder / name, heads, backbone, settings, worker)

        return train

    def test_its_loss_is_finite_and_falls(self, train, settings, head):
        if head == "whitening":
            pytest.skip("It has a closed form.")
        losses = [epoch["loss"] for epoch in train("model", settings.with_(epochs=12)).history[1:]]
        assert all(math.isfinite(value) for loss in losses for value in loss.values())
        assert losses[-1]["total"] < losses[0]["total"]

    def test_it_resumes_bit_for_bit(self, train, settings, folder, head):
        if head == "whitening":
            pytest.skip("It has a closed form.")
        stopping, resuming = interrupted(folder, after=2)
        with pytest.raises(KeyboardInterrupt):
            train("resumed", settings, stopping)
        assert_same(train("resumed", settings, resuming), train("whole", settings))

    def test_its_export_gives_what_was_scored(self, train, settings, heads, folder):
        model = train("model", settings)
        recogniser, expected = model.exported(folder), model.embeddings()[0]
        found = recogniser(pixels_for(recogniser, heads))
        np.testing.assert_allclose(found, expected, atol=1e-4 * float(expected.abs().max()))

    @pytest.mark.parametrize("changes", [{}, {"loss": "triplet", "schedule": "cosine"}])
    def test_its_idle_settings_leave_the_result_as_it_is(self, train, settings, paper, changes):
        settings = settings.with_(**changes)
        if isinstance(settings, FirstStageSettings):
            idle = settings.idle_behind(BACKBONE, reads)
        else:
            idle = settings.after(paper.FIRST()).idle(reads)
        backbone = with_idle_changed(BACKBONE, BACKBONE.idle(reads))
        changed = train("changed", with_idle_changed(settings, idle), backbone=backbone)
        assert_same(changed, train("plain", settings))
