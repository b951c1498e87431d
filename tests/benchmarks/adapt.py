"""The time to a plain script's rank-1 at 16 px, with MobileFaceNet on London's photos.

Both train on the shipped study's development people, and are scored on its test people. posetune
trains its defaults for more and more epochs, each time afresh, and the first that reaches the
script's rank-1 counts. If none does, the ratio is 0.
"""

import tempfile
from functools import partial

import torch

from benchmarks import released
from benchmarks.adaptation import SIZE, compare
from benchmarks.harness import TINY, side_by_side, timed
from poseface.data.selection import Selection
from poseface.location import Location
from poseface.models.backbones import build_backbone, to_input
from poseface.models.recogniser import open_recogniser
from poseface.models.settings import BackboneSettings
from poseface.training.worker import KEEP_MEMORY, Worker
from posetune.store.inputs import Inputs
from posetune.store.stages import StageStore
from posetune.store.studies import StudyStore
from posetune.study.planning import plan_study
from support.needs import ASSETS

MODEL = ASSETS / "models/mobilefacenet.onnx"
EPOCHS = (1,) if TINY else (4, 8, 16)


def arm_of(epochs):
    given = [f"data={released.LONDON}", f"embedding.backbone={MODEL}", "protocol.probe_px=16"]
    return plan_study("adapt", [*given, f"adaptation={{epochs: {epochs}}}"]).common


def rank1(model):
    return compare(released.LONDON, arm_of(1).graph.split.test, {"": model}, cameras=["16 px"])[""]


def script():
    from benchmarks.baselines.adaptation import STEPS, adapt

    pixels = Selection([Location.of(released.LONDON)], arm_of(1).graph.split.development)
    net = build_backbone(BackboneSettings(backbone=str(MODEL), trainable=True), seed=0)
    seconds, adapted = timed(adapt, net, pixels.pixels(SIZE), 4 if TINY else STEPS)

    @torch.no_grad()
    def embed(faces):
        return torch.cat([adapted(to_input(own)) for own in torch.from_numpy(faces).split(16)])

    return {"seconds": seconds, "rank1": rank1(lambda faces: embed(faces).numpy())[0]}


def ours(epochs):
    """Its time includes writing and checking `model.onnx`."""
    from posetune.execution.work import compute_stages

    arm = arm_of(epochs)
    export = arm.graph.export(arm.pipeline_at(arm.study.settings), "embedding")
    with tempfile.TemporaryDirectory() as folder:
        records = StudyStore(Location.of(folder), "adapt")
        with records.opened({}), Inputs(StageStore(records.storage)) as inputs:
            seconds, _ = timed(compute_stages, [export], records, Worker())
            model = open_recogniser(inputs.output(export) / "model.onnx")
            return {"seconds": seconds, "rank1": rank1(model)[0]}


def measure():
    released.prepare()

    def run(name, side):
        return side_by_side({name: side}, {name: KEEP_MEMORY})[name]

    wanted = run("script", script)
    for epochs in EPOCHS:
        if (found := run(f"{epochs} epochs", partial(ours, epochs)))["rank1"] >= wanted["rank1"]:
            return {"adapt": wanted["seconds"] / found["seconds"]}
    return {"adapt": 0}
