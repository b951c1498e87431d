"""What each process of `test_workers.py` runs. It is here so that they can import it."""

from functools import partial

import torch
from poseface.stages.reconstruction import refit
from torch import distributed
from torch.optim.optimizer import register_optimizer_step_pre_hook

from poseface.training.settings import ReconstructionSettings
from poseface.training.worker import Worker
from support.stages import cache, embed


def first_gradients(train):
    """What the optimiser is handed at its first step, and the history."""
    steps = []

    def keep(optimiser, *_):
        weights = optimiser.param_groups[0]["params"]
        steps.append([weight.grad.clone() for weight in weights if weight.requires_grad])

    with register_optimizer_step_pre_hook(keep):
        history = train()
    return steps[0], history


def work(rank, world_size, heads, folder):
    if world_size > 1:
        meeting = f"file://{folder}/meeting"
        distributed.init_process_group("gloo", meeting, rank=rank, world_size=world_size)
    worker, out = Worker(rank, world_size), folder / str(world_size)
    # Batches of 15 give the two workers uneven shares.
    embedding = first_gradients(
        lambda: embed(out, heads, worker, batch_size=15, freeze_batch_norm=True)
    )
    cache(out / "features", heads, folder / "1", worker)
    settings = ReconstructionSettings(batch_size=15, epochs=2, precision="float32")
    inputs = {"embedding": folder / "1", "features": folder / "1/features", "settings": settings}
    reconstruction = first_gradients(lambda: refit(out / "refit", worker, **inputs, seed=0))
    saving = Worker(rank, world_size, checkpoint=folder / "checkpoint", checkpoint_every_s=0)
    resumed = embed(out / "resumed", heads, saving, epochs=world_size)
    found = {"embedding": embedding, "reconstruction": reconstruction, "resumed": resumed}
    # That CASIA-Net gives all faces nearly one feature, so a pair gradient would be mere rounding.
    own = {"backbone": "support.own_code:small_net", "freeze_batch_norm": True, "batch_size": 15}
    for loss in ("npair", "triplet"):
        train = partial(embed, out / loss, heads, worker, loss=loss, epochs=1, **own)
        found[loss] = first_gradients(train)
    if world_size == 1:
        cache(out / "npair/features", heads, out / "npair", **own)
    pairs = {"gamma_self": 0, "gamma_cross": 0, "gamma_pair": 0.01}
    inputs = {"embedding": folder / "1/npair", "features": folder / "1/npair/features"}
    inputs["settings"] = settings.model_copy(update=pairs)
    found["npair+L2"] = first_gradients(lambda: refit(out / "l2", worker, **inputs, seed=0))
    torch.save(found, f"{folder}/{rank}-of-{world_size}.pt")
