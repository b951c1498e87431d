"""Checks that this machine's device gives the CPU's float32 results, in each kind of arithmetic."""

import tempfile
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.device import DEVICE, ON_GPU
from benchmarks.harness import COMPILED
from benchmarks.reconstruction import SETTINGS, history_of, made_up_folds
from poseface.data.writing import write_table
from poseface.location import Location
from poseface.synthesis.portraits import render_faces
from poseface.synthesis.views import RenderSettings
from poseface.training.worker import Worker
from support.on_cuda import cases, on_the_cpu
from support.stages import PEOPLE, embed

PLAIN = {"precision": "float32"}
WAYS = [(PLAIN, 0.01), ({"precision": "auto"}, 0.05)]
WAYS += [({"precision": "auto", "compile": True}, 0.05)] if COMPILED else []
"""Each with how far a loss term may differ. A GPU's float32 convolutions keep only 10 bits."""
GPUS = {
    "this GPU": ({"is_available": lambda: True}, 0.05),
    # The loss scaler skips the first steps, until it has found its scale.
    "float16, streamed from the host": (
        {"get_device_capability": lambda *_: (7, 5), "mem_get_info": lambda *_: (1000, 1000)},
        0.2,
    ),
}
"""What torch is made to say of the GPU, and how far a result may then differ."""


def every_method(folder):
    every = cases(folder / "heads", folder)
    expected = on_the_cpu(every, folder)
    for number, (title, (said, tolerance)) in enumerate(GPUS.items()):
        with patch.multiple(torch.cuda, **said):
            found = {
                name: run(folder=folder / str(number) / name, worker=Worker(device=DEVICE))
                for name, run in every.items()
            }
        off = {name: abs(np.divide(found[name], expected[name]) - 1).max() for name in every}
        print(f"  {title}: {len(off)} methods within {max(off.values()):.2%} of the CPU's")
        assert max(off.values()) < tolerance, off


def losses(folder, device, arithmetic):
    embedding = embed(folder / "out", folder / "heads", Worker(device=device), **arithmetic)
    reconstruction = history_of(made_up_folds(device), SETTINGS.with_(**arithmetic), device)
    return torch.tensor([*embedding[-1]["loss"].values(), *reconstruction[-1]["loss"].values()])


def measure():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Location.of(scratch)
        write_table(
            render_faces(RenderSettings(people=len(PEOPLE), frontal_views=2, turned_views=4)),
            folder / "heads",
        )
        expected = losses(folder, torch.device("cpu"), PLAIN)
        for arithmetic, tolerance in WAYS:
            off = float((losses(folder, DEVICE, arithmetic) / expected - 1).abs().max())
            print(f"  {DEVICE}, {arithmetic}: losses within {off:.2%} of the CPU's")
            assert off < tolerance
        if ON_GPU:
            every_method(folder)
    return {}
