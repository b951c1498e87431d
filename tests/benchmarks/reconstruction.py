"""Pairs a second in one warm five-fold trial, with one speed-up added at a time.

On a CPU a trial has one core, as in a search. The features are noisy copies of random people.
"""

import tempfile
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.baselines.reconstruction import cross_validate, in_memory
from benchmarks.device import DEVICE
from benchmarks.harness import COMPILED, TINY, side_by_side, timed
from benchmarks.made_up import made_up_fold
from poseface.evaluation.lineup import Scoring
from poseface.location import Location
from poseface.methods.reconstruction import ReconstructionSettings
from poseface.models.casia import casia_net
from poseface.stages.folds import Folds
from poseface.stages.second_stage import HeadTraining
from poseface.training.loop import fit
from poseface.training.worker import Worker

FOLDS, PEOPLE, YAWS = 5, 160, [0] * 4 + [30, 60, 90] * 4
SETTINGS = ReconstructionSettings(
    loss="softmax", epochs=1 if TINY else 10, patience=10, fewest_steps=1
)
PAIRS = (FOLDS - 1) * PEOPLE * np.count_nonzero(YAWS) * SETTINGS.epochs
_SCRATCH = tempfile.TemporaryDirectory()


def made_up_folds(device):
    torch.manual_seed(0)
    folder = Location.of(_SCRATCH.name)
    folds = [made_up_fold(folder / str(n), n, FOLDS, PEOPLE, YAWS) for n in range(FOLDS)]
    return Folds.load(folds, Scoring(captures="shared"), device)


def history_of(folds, settings, device=DEVICE):
    worker = Worker(device=device)
    return fit(HeadTraining(folds, settings, 0, worker), worker, 0, settings)


def stacked(folds, settings):
    return max(epoch["score"]["rank1"] for epoch in history_of(folds, settings)[1:])


def unstacked(folds, settings):
    alone = (
        replace(folds, training=[t], validation=[v])
        for t, v in zip(folds.training, folds.validation, strict=True)
    )
    return float(np.mean([stacked(own, settings) for own in alone]))


def fold_after_fold(folds, settings):
    return cross_validate(in_memory(folds, DEVICE), settings)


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
