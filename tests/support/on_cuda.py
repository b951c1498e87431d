"""Runs every method through every stage on the simulated CUDA device, and prints what it found.

`python -m support.on_cuda FACES FOLDER GENERATION FREE_BYTES`
"""

import json
import sys
from functools import partial
from unittest.mock import patch

import numpy as np
import torch

from poseface.data.selection import Selection
from poseface.location import Location
from poseface.methods.model import Untrained
from poseface.methods.papers import PAPERS, Adapting, Peng2017
from poseface.models import identity_losses
from poseface.models.convention import AUTO
from poseface.models.on_device import on_device
from poseface.models.recogniser import open_recogniser
from poseface.models.settings import BackboneSettings
from poseface.stages.artefacts import FeatureCache
from poseface.stages.evaluation import score_test_people
from poseface.stages.self_test import disagreement
from poseface.stages.trial import cross_validate
from poseface.training.worker import Worker
from support import simulated_cuda
from support.makers import linear_recogniser
from support.stages import PEOPLE, SCORING, SMALL_NET, cache, first_stage, second_stage

QUICK = {"epochs": 1, "batch_size": 32, "learning_rate": 1e-3}
DISTANT = SCORING.with_(probe_px=8)
HEADS = (*Peng2017.SECOND.HEADS, "support.own_code:Residual")


def trained(heads, folder, backbone, settings, methods, worker):
    """The first stage's loss, and the last loss or score of each second stage's trial."""
    first = first_stage(folder, heads, backbone, settings, worker, PEOPLE[:4], scoring=DISTANT)
    found = [first.history[-1]["loss"]["total"]]
    for method in methods:
        own = Peng2017.SECOND(**QUICK, method=method, fewest_steps=1)
        shared = {"folds": [first.fold] * 2, "scoring": DISTANT, "seed": 0}
        *_, last = cross_validate(worker, settings=own.after(settings), **shared)
        found.append(last["loss"]["total"] if "loss" in last else 1 + last["score"]["margin"])
        refit = second_stage(folder / "refit", first, own, worker)
        score_test_people(folder, worker, models={"": (refit.embedded, DISTANT)}, people=PEOPLE)
    return found


def embedded(heads, folder, backbone, worker):
    stage = FeatureCache(cache(folder, heads, Untrained(backbone, 0), worker)).read().views
    recogniser = open_recogniser(Location.of(backbone.backbone))
    command = on_device(recogniser, AUTO, worker.device)(Selection([heads]).pixels((16, 16)))
    return [float(stage.abs().mean()), float(np.abs(command).mean())]


def cases(heads, folder):
    linear_recogniser(file := f"{folder}/model.onnx")
    small, frozen = BackboneSettings(**SMALL_NET, image_size=16), BackboneSettings(backbone=file)
    frozen = frozen.with_(**dict(open_recogniser(Location.of(file)).conventions[0]))
    methods = {p.FIRST.SECTION: (small, p.FIRST(**QUICK).for_probes(8), HEADS) for p in PAPERS}
    for loss in identity_losses.NAMES:
        methods[loss] = small, Peng2017.FIRST(**QUICK, loss=loss), HEADS[:1]
    methods["frozen"] = frozen, Peng2017.FIRST(**QUICK), HEADS[:1]
    adapting = Adapting.FIRST(**QUICK, rank=2).for_probes(8)
    methods["onnx"] = frozen.with_(trainable=True, image_size=16), adapting, ()
    found = {
        name: partial(trained, heads, backbone=b, settings=s, methods=m)
        for name, (b, s, m) in methods.items()
    }
    return found | {"recogniser": partial(embedded, heads, backbone=frozen)}


def on_the_cpu(every, folder):
    with patch("torch.cpu.get_capabilities", dict):  # So that it computes in float32.
        return {
            name: run(folder=folder / "cpu" / name, worker=Worker()) for name, run in every.items()
        }


def main(heads, folder, generation, free_bytes):
    heads, folder, found = Location.of(heads), Location.of(folder), {}
    every = cases(heads, folder)
    plain = on_the_cpu(every, folder)
    simulated_cuda.prepare_torch()
    device = partial(simulated_cuda.simulated_cuda, int(generation), int(free_bytes))
    for name, run in every.items():
        with device() as gpu:
            values = run(folder=folder / "cuda" / name, worker=Worker(device=gpu))
        types = {str(kind) for op, kind in simulated_cuda.operations if "mm" in op}
        found[name] = {"cpu": plain[name], "cuda": values, "products": sorted(types)}
    with device() as gpu:
        found["self test"] = disagreement(gpu)
        with patch("poseface.stages.first_stage.to_device", lambda values, device: values):
            try:
                every["softmax"](folder=folder / "planted", worker=Worker(device=gpu))
            except RuntimeError as error:
                found["planted"] = str(error)
    print(json.dumps(found))


if __name__ == "__main__":
    torch.set_num_threads(1)
    main(*sys.argv[1:])
