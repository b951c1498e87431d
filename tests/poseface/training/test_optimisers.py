"""Optimisers and schedules, against torch's own."""

import pytest
import torch
from torch import optim
from torch.optim import lr_scheduler

from poseface.errors import InputError
from poseface.location import Location
from poseface.methods.finetuning import FineTuningSettings
from poseface.training.optimisers import build_optimiser
from poseface.training.settings import TrainingSettings
from support.stages import (
    SMALL_NET,
    at_each_step,
    embed,
    first_stage,
    second_stage,
    tiny,
    tiny_head,
)

RATE, DECAY, EPOCHS = 0.01, 0.3, 4


def descended(make):
    torch.manual_seed(0)
    optimiser = make([weight := torch.nn.Parameter(torch.randn(5))])
    for gradient in torch.randn(4, 5):
        weight.grad = gradient
        optimiser.step()
    return weight


@pytest.mark.parametrize(
    ("kind", "name", "given", "expected", "options"),
    [
        (TrainingSettings, "adam", {}, optim.Adam, {}),
        (TrainingSettings, "adam", {"betas": ["0.5", "0.6"]}, optim.Adam, {"betas": (0.5, 0.6)}),
        (TrainingSettings, "adamw", {}, optim.AdamW, {}),
        (TrainingSettings, "sgd", {}, optim.SGD, {"momentum": 0.9}),
        (TrainingSettings, "sgd", {"momentum": 0.5}, optim.SGD, {"momentum": 0.5}),
        (TrainingSettings, "torch.optim:RMSprop", {"alpha": 0.5}, optim.RMSprop, {"alpha": 0.5}),
        (TrainingSettings, "torch.optim:AdamW", {}, optim.AdamW, {}),
        (FineTuningSettings, "adam", {}, optim.AdamW, {}),
    ],
)
@pytest.mark.parametrize("decay", [0, DECAY])
def test_an_optimiser_steps_as_torchs(kind, name, given, expected, options, decay):
    settings = kind(optimiser=name, optimiser_args=given, learning_rate=RATE, weight_decay=decay)
    torch.testing.assert_close(
        descended(lambda weights: build_optimiser(weights, settings)),
        descended(lambda weights: expected(weights, RATE, weight_decay=decay, **options)),
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"optimiser_args": {"momentum": 0.5}}, "do not suit adam"),
        ({"optimiser": "torch.optim:Rprop", "weight_decay": 0.1}, "argument 'weight_decay'"),
        ({"optimiser": "support.own_code:no_optimiser"}, "must give a torch optimiser"),
    ],
)
def test_a_wrong_optimiser_is_explained(settings, message):
    with pytest.raises(InputError, match=message):
        descended(lambda weights: build_optimiser(weights, TrainingSettings(**settings)))


@pytest.fixture(scope="module")
def first(heads, tmp_path_factory):
    return first_stage(Location.of(tmp_path_factory.mktemp("first")), heads, *tiny(**SMALL_NET))


@pytest.fixture(params=["first stage", "second stage"])
def train(request, heads, folder, first):
    if request.param == "first stage":
        return lambda **settings: embed(folder, heads, **SMALL_NET, **settings)
    return lambda **settings: second_stage(folder, first, tiny_head(**settings)).history


def torchs_rates(schedule, steps, warmup):
    """Of each step. Drops count from the start, and other schedules from the warm-up's end."""
    optimiser, rest = optim.SGD([torch.zeros(1)], RATE), EPOCHS * steps - warmup
    rising = lr_scheduler.LinearLR(optimiser, 1 / warmup, 1, warmup - 1) if warmup else None
    scheduler = {
        "step": lambda: lr_scheduler.StepLR(optimiser, steps, DECAY),
        "cosine": lambda: lr_scheduler.CosineAnnealingLR(optimiser, rest),
        "linear": lambda: lr_scheduler.PolynomialLR(optimiser, rest),
        "constant": lambda: lr_scheduler.ConstantLR(optimiser, 1),
    }[schedule]()
    if rising and schedule == "step":
        scheduler = lr_scheduler.ChainedScheduler([rising, scheduler])
    elif rising:
        scheduler = lr_scheduler.SequentialLR(optimiser, [rising, scheduler], [warmup])
    for _ in range(EPOCHS * steps):
        yield optimiser.param_groups[0]["lr"]
        optimiser.step()
        scheduler.step()


@pytest.mark.parametrize("warmup_epochs", [0, 1.5])
@pytest.mark.parametrize("schedule", ["step", "cosine", "linear", "constant"])
def test_each_step_has_the_rate_of_torchs_scheduler(train, schedule, warmup_epochs):
    settings = {"epochs": EPOCHS, "learning_rate": RATE, "decay": DECAY, "decay_epochs": 1}
    rates, history = at_each_step(
        lambda optimiser: optimiser.param_groups[0]["lr"],
        lambda: train(**settings, schedule=schedule, warmup_epochs=warmup_epochs),
    )
    steps = len(rates) // EPOCHS
    assert rates == pytest.approx([*torchs_rates(schedule, steps, round(warmup_epochs * steps))])
    assert history[-1]["learning_rate"] == pytest.approx(sum(rates[-steps:]) / steps)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_stage_takes_its_optimiser_its_weight_decay_and_its_clipping(train, precision):
    def look(optimiser):
        (group,) = optimiser.param_groups
        norm = torch.nn.utils.get_total_norm(weight.grad for weight in group["params"])
        return type(optimiser), group["weight_decay"], round(float(norm), 4)

    settings = {"optimiser": "sgd", "weight_decay": DECAY, "max_grad_norm": 0.01}
    steps, _ = at_each_step(look, lambda: train(**settings, epochs=1, precision=precision))
    assert set(steps) == {(optim.SGD, DECAY, 0.01)}
