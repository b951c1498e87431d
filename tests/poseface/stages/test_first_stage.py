import pytest
import torch

from poseface.errors import DivergedError, InputError
from poseface.methods.embedding import EmbeddingSettings
from poseface.models.weights import read_weights
from poseface.training.precision import training_dtype
from poseface.training.worker import Worker
from support.stages import PEOPLE, embed


def assert_same_weights(one, other):
    torch.testing.assert_close(read_weights(one), read_weights(other), atol=0, rtol=0)


def test_every_term_is_learnt_on_the_papers_schedule(heads, folder):
    history = embed(folder, heads, epochs=11)
    rates = [epoch["learning_rate"] for epoch in history[1:]]
    assert rates == pytest.approx([3e-4] * 5 + [7.5e-5] * 5 + [1.875e-5])
    first, last = history[1]["loss"], history[-1]["loss"]
    assert all(last[term] < 0.9 * first[term] for term in ("identity", "pose", "landmarks"))
    weights = EmbeddingSettings().model_dump()
    total = sum(
        weights[f"lambda_{term}"] * last[term] for term in ("identity", "pose", "landmarks")
    )
    assert last["total"] == pytest.approx(total, rel=1e-5)


def test_validation_people_leave_no_trace_in_the_weights(heads, folder):
    history = embed(folder / "with", heads, validation=PEOPLE[:4])
    embed(folder / "without", heads, people=PEOPLE[4:])
    assert_same_weights(folder / "with", folder / "without")
    assert all("score" in epoch for epoch in history)


@pytest.mark.parametrize(
    ("precision", "loss"),
    [
        ("float32", "softmax"),
        ("bfloat16", "softmax"),
        ("float16", "softmax"),
        ("bfloat16", "npair"),
    ],
)
def test_two_epochs_and_two_more_equal_four_bit_for_bit(heads, folder, precision, loss):
    def stop_after_two(history):
        if history[-1]["epoch"] == 2:
            raise KeyboardInterrupt

    settings = {"epochs": 4, "decay_epochs": 3, "precision": precision, "people": PEOPLE[:6]}
    settings["loss"] = loss
    saving = {"checkpoint": folder / "checkpoint", "checkpoint_every_s": 0}
    with pytest.raises(KeyboardInterrupt):
        embed(folder / "resumed", heads, Worker(report=stop_after_two, **saving), **settings)
    seen = []
    worker = Worker(report=lambda history: seen.append(history[-1]["epoch"]), **saving)
    assert embed(folder / "resumed", heads, worker, **settings) == embed(
        folder / "whole", heads, **settings
    )
    assert seen == [3, 4]
    assert_same_weights(folder / "resumed", folder / "whole")


def test_mixed_precision_follows_float32(heads, folder):
    plain, mixed = (
        embed(folder, heads, precision=name)[-1]["loss"] for name in ("float32", "bfloat16")
    )
    assert mixed == pytest.approx(plain, rel=0.05)
    assert mixed != plain


@pytest.mark.parametrize(("native", "dtype"), [(True, torch.bfloat16), (False, torch.float32)])
def test_a_cpu_uses_bfloat16_only_if_it_has_the_instructions(monkeypatch, native, dtype):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    assert training_dtype("auto", torch.device("cpu")) == dtype


def test_a_loss_that_is_not_finite_stops_training_at_once(heads, folder):
    with pytest.raises(DivergedError, match="epoch 1"):
        embed(folder, heads, learning_rate=1e30, epochs=1000)
    assert folder.children() == []


def test_early_epochs_train_and_validate_on_smaller_images(heads, folder):
    sides = []

    def note(module, inputs):
        if isinstance(module, torch.nn.Conv2d) and module.in_channels == 3:
            sides.append((module.training, inputs[0].shape[2]))

    with torch.nn.modules.module.register_module_forward_pre_hook(note):
        embed(folder, heads, epochs=10, early_scale=0.5, batch_size=256, validation=PEOPLE[:4])
    trained = [place for place, (is_training, _) in enumerate(sides) if is_training]
    assert [sides[place][1] for place in trained] == [12] * 7 + [24] * 3
    assert [sides[place + 1] for place in trained] == [(False, 12)] * 7 + [(False, 24)] * 3


def test_a_backbone_of_one_size_refuses_smaller_images(heads, folder):
    vit = {"backbone": "timm/vit_tiny_patch16_224", "pretrained": False, "image_size": 32}
    with pytest.raises(InputError, match="takes 32 px images but not 16 px ones"):
        embed(folder, heads, early_scale=0.5, **vit)
