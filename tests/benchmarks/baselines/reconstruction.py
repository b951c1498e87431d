"""Equation 3 as a competent user would train it: eager, one fold at a time, on cached features.

Both passes go through each layer together, and Adam is fused. It borrows posetune's pairs and its
metric, so that both sides see the same batches and are scored alike.
"""

from math import ceil
from types import SimpleNamespace

import numpy as np
import torch
from torch import nn
from torch.nn.functional import cross_entropy, linear, mse_loss

from poseface.evaluation.scores import score
from poseface.training.precision import autocast


def in_memory(folds, device):
    """Each fold's features as plain tensors, as a script would hold them."""
    return SimpleNamespace(
        features=[
            f.features[np.arange(2 * len(f.pose_deg))].float().to(device) for f in folds.training
        ],
        handovers=[{k: v.clone() for k, v in fold.handover.items()} for fold in folds.training],
        pairs=[fold.pairs for fold in folds.training],
        lineups=[fold.lineup for fold in folds.validation],
        scored=[fold[np.arange(len(fold.lineup.person))] for fold in folds.validation],
    )


def train_fold(folds, fold, settings):
    """Yields the validation rank-1 after each epoch."""
    rich, head, size = folds.features[fold], folds.handovers[fold], settings.batch_size
    torch.manual_seed(0)
    identity, non_identity = nn.Linear(512, 256), nn.Linear(512, 128)
    decoder = nn.Sequential(nn.Linear(384, 512), nn.ReLU(inplace=True), nn.Linear(512, 512))
    net = nn.ModuleDict({"identity": identity, "non_identity": non_identity, "decoder": decoder})
    net.to(rich.device).load_state_dict(head, strict=False)
    classifier, lineup = head["classifier.weight"].to(rich.device), folds.lineups[fold]
    optimiser = torch.optim.Adam(net.parameters(), settings.learning_rate, fused=True)
    steps = ceil(len(folds.pairs[fold]) / size)
    for epoch in range(1, settings.epochs + 1):
        drawn = folds.pairs[fold].draw(np.random.default_rng([0, epoch]), steps, size, mirror=True)
        for references, peers, people in torch.as_tensor(drawn, device=rich.device).unbind(1):
            both = rich[torch.cat([references, peers])]
            with autocast(settings.precision, rich.device):
                e1r, ei = both[:size], identity(both)
                own, cross = decoder(torch.cat([ei, non_identity(e1r).repeat(2, 1)], 1)).chunk(2)
                loss = (
                    settings.gamma_identity * cross_entropy(linear(ei[:size], classifier), people)
                    + settings.gamma_self / size * mse_loss(own, e1r, reduction="sum")
                    + settings.gamma_cross / size * mse_loss(cross, e1r, reduction="sum")
                )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        with torch.no_grad():
            found = identity(folds.scored[fold])
        yield score([lineup], [found])["rank1"]


def cross_validate(folds, settings):
    """Rank-1 at the epoch that is best over all folds."""
    curves = [list(train_fold(folds, fold, settings)) for fold in range(len(folds.features))]
    return float(np.mean(curves, axis=0).max())
