"""Pairs a second in one warm five-fold trial, with one speed-up added at a time.

On a CPU a trial has one core, as in a search. The features are noisy copies of random people.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.baselines.reconstruction import cross_validate as fold_after_fold
from benchmarks.device import DEVICE
from benchmarks.harness import COMPILED, TINY, side_by_side, timed
from poseface.evaluation.lineup import line_up
from poseface.methods.embedding import EmbeddingSettings
from poseface.methods.embedding.network import EmbeddingNet
from poseface.methods.network import Backbone
from poseface.methods.reconstruction import ReconstructionSettings
from poseface.models.casia import casia_net
from poseface.models.settings import BackboneSettings
from poseface.stages.folds import Folds
from poseface.stages.second_stage import HeadTraining
from poseface.training.loop import fit
from poseface.training.pairs import PairSampler
from poseface.training.worker import Worker

FOLDS, PEOPLE, YAWS = 5, 160, [0] * 4 + [30, 60, 90] * 4
SETTINGS = ReconstructionSettings(loss="softmax", epochs=1 if TINY else 10, patience=10)
PAIRS = (FOLDS - 1) * PEOPLE * np.count_nonzero(YAWS) * SETTINGS.epochs


def made_up_folds(device):
    torch.manual_seed(0)
    person = np.repeat(np.arange(PEOPLE), len(YAWS))
    columns = {"identity": person.astype(str), "yaw_deg": np.float32(YAWS * PEOPLE)}
    labels = pa.table(columns | {"capture": pa.nulls(len(person))})
    rich = torch.randn(FOLDS, 2 * len(person), 512) + torch.randn(PEOPLE, 512)[[*person] * 2] * 0.4
    held_out = [person % FOLDS == fold for fold in range(FOLDS)]
    trained = PEOPLE - PEOPLE // FOLDS
    validation = [own[np.flatnonzero(rows)] for own, rows in zip(rich, held_out, strict=True)]
    backbone = Backbone(torch.nn.Identity(), 8, BackboneSettings())
    nets = [EmbeddingNet(backbone, trained, EmbeddingSettings(), seed=0) for _ in held_out]
    return Folds(
        handovers=[net.handover() for net in nets],
        features=rich.to(device),
        pose_deg=torch.zeros(2 * len(person), 3, device=device),
        pairs=[PairSampler(labels, ~rows) for rows in held_out],
        lineups=[line_up(labels.filter(rows), "shared") for rows in held_out],
        scored=torch.stack(validation).to(device),
    )


def history_of(folds, settings):
    worker = Worker(device=folds.features.device)
    return fit(HeadTraining(folds, settings, 0, worker), worker, 0, settings)


def stacked(folds, settings):
    return max(epoch["score"]["rank1"] for epoch in history_of(folds, settings)[1:])


def unstacked(folds, settings):
    parts = ("handovers", "features", "pairs", "lineups", "scored")
    alone = ({part: getattr(folds, part)[f : f + 1] for part in parts} for f in range(FOLDS))
    return float(np.mean([stacked(replace(folds, **own), settings) for own in alone]))


def rate(trial, **changes):
    torch.set_num_threads(1)
    work = partial(trial, made_up_folds(DEVICE), SETTINGS.model_copy(update=changes))
    (first, _), (seconds, rank1) = timed(work), timed(work)
    return {"seconds": seconds, "first": first, "pairs_a_second": PAIRS / seconds, "rank1": rank1}


@torch.no_grad()
def through_the_trunk():
    """Only the forward passes that caching saves, so an upper bound on the rate without it."""
    torch.set_num_threads(1)
    net = casia_net(1).eval().to(DEVICE, memory_format=torch.channels_last)
    pairs = 1 if TINY else 32
    images = torch.zeros(2 * pairs, 3, 100, 100, device=DEVICE)
    seconds = min(timed(lambda: net(images).cpu())[0] for _ in range(2))
    return {"seconds": seconds, "pairs_a_second": pairs / seconds}


def gflop_a_trial():
    with FlopCounterMode(display=False) as counter:
        stacked(made_up_folds(DEVICE), SETTINGS.model_copy(update={"epochs": 1}))
    return counter.get_total_flops() * SETTINGS.epochs / 1e9


def measure():
    found = side_by_side(
        {
            "through CASIA-Net": through_the_trunk,
            "cached, float32": partial(rate, fold_after_fold, precision="float32"),
            "mixed precision": partial(rate, fold_after_fold),
            "posetune, unstacked": partial(rate, unstacked),
            "posetune": partial(rate, stacked),
        }
        | ({"compiled": partial(rate, stacked, compile=True)} if COMPILED else {})
    )
    print(f"  posetune: {gflop_a_trial():.0f} GFLOP a trial")
    return {"reconstruction": found["mixed precision"]["seconds"] / found["posetune"]["seconds"]}
