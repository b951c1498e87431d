"""What each process of `test_workers.py` runs. It is here so that they can import it."""

from functools import partial

import torch
from torch import distributed

from poseface.methods.model import Trunk
from poseface.training.worker import Worker
from support.stages import (
    SMALL_NET,
    at_each_step,
    cache,
    embed,
    first_stage,
    second_stage,
    tiny,
    tiny_head,
)

OWN = "support.own_code:"
# Batches of 15 give the two workers uneven shares.
CASIA = {"batch_size": 15, "freeze_batch_norm": True}
# That CASIA-Net gives all faces nearly one feature, so a pair gradient would be mere rounding.
SMALL = CASIA | SMALL_NET | {"epochs": 1}
FIRST = {
    "embedding": CASIA,
    "npair": SMALL | {"loss": "npair"},
    "triplet": SMALL | {"loss": "triplet"},
    "class parameters": SMALL | {"loss": f"{OWN}LearntBias"},
    "pair parameters": SMALL | {"loss": f"{OWN}LearntScale"},
    "extra term": SMALL | {"terms": {"yaw": {"loss": f"{OWN}YawError"}}},
}
SECOND = {
    "reconstruction": ("embedding", {}),
    "npair+L2": ("npair", {"gamma_self": 0, "gamma_cross": 0, "gamma_pair": 0.01}),
    "class parameters, second stage": ("class parameters", {}),
    "pair parameters, second stage": ("pair parameters", {}),
    "own head": ("npair", {"method": f"{OWN}Residual", "terms": FIRST["extra term"]["terms"]}),
}
"""Each with the first stage that it follows."""


def first_gradients(train):
    """What the optimiser is handed at its first step, and the history."""

    def gradients(optimiser):
        weights = optimiser.param_groups[0]["params"]
        return [weight.grad.clone() for weight in weights if weight.grad is not None]

    steps, history = at_each_step(gradients, train)
    return steps[0], history


def first_stages(heads, folder):
    """Those that both one worker and two go on from."""
    names = {name for name, _ in SECOND.values()}
    return {name: first_stage(folder / name, heads, *tiny(**FIRST[name])) for name in names}


def work(rank, world_size, heads, folder, firsts):
    if world_size > 1:
        meeting = f"file://{folder}/meeting"
        distributed.init_process_group("gloo", meeting, rank=rank, world_size=world_size)
    worker, out = Worker(rank, world_size), folder / str(world_size)

    def refit(first, settings):
        own = tiny_head(batch_size=15, learning_rate=1e-4, **settings)
        return second_stage(out / "refit", firsts[first], own, worker).history

    trainings = {name: partial(embed, out, heads, worker, **own) for name, own in FIRST.items()}
    trainings |= {name: partial(refit, *own) for name, own in SECOND.items()}
    found = {name: first_gradients(train) for name, train in trainings.items()}
    cache(out / "features", heads, Trunk(*tiny(), folder / "embedding"), worker)
    saving = Worker(rank, world_size, checkpoint=folder / "checkpoint", checkpoint_every_s=0)
    found["resumed"] = embed(out, heads, saving, epochs=world_size, loss=f"{OWN}LearntBias")
    torch.save(found, f"{folder}/{rank}-of-{world_size}.pt")
