"""The stage that measures what a backbone costs to run."""

import timeit
from functools import partial
from math import prod

import numpy as np
import onnx
import torch

from poseface.location import Location
from poseface.models.backbones import build_backbone, to_input
from poseface.models.recogniser import OnnxRecogniser, model_file
from poseface.models.settings import BackboneSettings
from poseface.training.worker import History, Worker

_REPEATS = 20


@torch.no_grad()
def measure_costs(out: Location, worker: Worker, *, network: BackboneSettings) -> History:
    """Latency is the quickest of some runs on one face, on one CPU core, in milliseconds."""
    threads = torch.get_num_threads()
    if network.is_onnx:
        recogniser = OnnxRecogniser(file := model_file(network.backbone), 1)
        pixels = np.zeros((1 + network.symmetric, *recogniser.size(network), 3), np.uint8)
        stored = onnx.load(str(file), load_external_data=False).graph.initializer
        run, parameters = partial(recogniser, pixels, network), sum(prod(t.dims) for t in stored)
    else:
        net, side = build_backbone(network, seed=0).eval(), network.input_px
        run = partial(net, to_input(torch.zeros(1, side, side, 3)))
        parameters = sum(each.numel() for each in net.parameters())
    torch.set_num_threads(1)
    try:
        seconds = min(timeit.repeat(run, number=1, repeat=_REPEATS))
    finally:
        torch.set_num_threads(threads)
    return [{"epoch": 0, "latency": round(1000 * seconds, 3), "parameters": parameters}]
