"""Checks that this machine's device gives the CPU's float32 results, in each kind of arithmetic."""

import tempfile

import torch

from benchmarks.device import DEVICE
from benchmarks.harness import COMPILED
from benchmarks.reconstruction import SETTINGS, history_of, made_up_folds
from poseface.data.writing import write_table
from poseface.location import Location
from poseface.synthesis.portraits import render_faces
from poseface.synthesis.views import RenderSettings
from poseface.training.worker import Worker
from support.stages import PEOPLE, embed

PLAIN = {"precision": "float32"}
WAYS = [(PLAIN, 0.01), ({"precision": "auto"}, 0.05)]
WAYS += [({"precision": "auto", "compile": True}, 0.05)] if COMPILED else []
"""Each with how far a loss term may differ. A GPU's float32 convolutions keep only 10 bits."""


def losses(folder, device, arithmetic):
    embedding = embed(folder / "out", folder / "heads", Worker(device=device), **arithmetic)
    reconstruction = history_of(made_up_folds(device), SETTINGS.with_(**arithmetic), device)
    return torch.tensor([*embedding[-1]["loss"].values(), *reconstruction[-1]["loss"].values()])


def measure():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Location.of(scratch)
        write_table(render_faces(RenderSettings(people=len(PEOPLE))), folder / "heads")
        expected = losses(folder, torch.device("cpu"), PLAIN)
        for arithmetic, tolerance in WAYS:
            off = float((losses(folder, DEVICE, arithmetic) / expected - 1).abs().max())
            print(f"  {DEVICE}, {arithmetic}: losses within {off:.2%} of the CPU's")
            assert off < tolerance
    return {}
