"""A plain script that adapts a recogniser: every weight learns to see through a downsampling.

It has a cosine loss against the original on the sharp photo, and no labels. Each filter's step is
scaled by its size, because batch norm is folded in. Three quarters of the change is kept.
"""

from copy import deepcopy

import numpy as np
import torch
from torch.func import functional_call
from torch.nn.functional import cosine_similarity

from poseface.data.selection import from_afar
from poseface.models.backbones import to_input
from poseface.training.precision import autocast

STEPS, BATCH, SHARP, KEPT = 290, 16, 5, 0.75


def adapt(net, pixels, steps=STEPS):
    """Gives the adapted copy. The original's embeddings are computed once."""
    net = net.eval().requires_grad_(False).to(memory_format=torch.channels_last)
    weights = {name: own for name, own in net.named_parameters() if own.ndim}
    units = {name: unit(own) for name, own in weights.items()}
    changes = {name: torch.zeros_like(own, requires_grad=True) for name, own in weights.items()}

    def changed(share):
        return {name: own + share * units[name] * changes[name] for name, own in weights.items()}

    optimiser = torch.optim.Adam(changes.values(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps)
    random, precision = np.random.default_rng(0), autocast("auto", torch.device("cpu"))
    with precision:
        targets = torch.cat([net(to_input(own)) for own in torch.from_numpy(pixels).split(BATCH)])
    for _ in range(steps):
        seen = pixels[rows := random.choice(len(pixels), BATCH, replace=False)]
        for place in range(SHARP, BATCH):
            seen[place] = from_afar(seen[place : place + 1], int(random.integers(13, 23)))[0]
        with precision:
            found = functional_call(net, changed(1), to_input(torch.from_numpy(seen)))
        optimiser.zero_grad()
        (1 - cosine_similarity(found.float(), targets[rows].float())).mean().backward()
        optimiser.step()
        schedule.step()
    (adapted := deepcopy(net)).load_state_dict(changed(KEPT), strict=False)
    return adapted


def unit(weight):
    filters = weight.reshape(len(weight), -1)
    sizes = filters.square().mean(1 if filters.shape[1] > 1 else (0, 1), keepdim=True).sqrt()
    return sizes.reshape(-1, *[1] * (weight.ndim - 1))
