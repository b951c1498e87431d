"""The time that the embedding stage needs to reach a tuned loop's final rank-1 on unseen heads.

The loop has channels-last, the same precision and the same heap setting. posetune uses progressive
resizing. It trains for more and more epochs, each time afresh, and the first that reaches the
loop's rank-1 counts. If none does, the ratio is 0. Scoring is not timed on either side.
"""

import tempfile
from functools import partial
from pathlib import Path

import torch

from benchmarks.baselines.embedding import train
from benchmarks.device import DEVICE
from benchmarks.embedding import BACKBONES, ours, write_faces
from benchmarks.harness import TINY, least_of, side_by_side, timed
from poseface.data.selection import Selection
from poseface.data.writing import write_table
from poseface.evaluation.lineup import line_up, strictest_captures
from poseface.evaluation.scores import score
from poseface.location import Location
from poseface.methods.embedding.network import EmbeddingNet
from poseface.methods.network import Backbone
from poseface.methods.papers import EmbeddingSection
from poseface.models.backbones import build_backbone, feature_count, to_input
from poseface.models.weights import read_weights
from poseface.synthesis.portraits import render_faces
from poseface.synthesis.views import RenderSettings
from poseface.training.precision import autocast
from poseface.training.worker import KEEP_MEMORY

EPOCHS, UNSEEN = (1, 4) if TINY else (8, 80)
LADDER = (1,) if TINY else (8, 10, 12)
RECIPE = {"pretrained": False, "batch_size": 32, "learning_rate": 1e-3, "schedule": "cosine"}


@torch.no_grad()
def rank1(net, folder, settings):
    faces = Selection([Location.of(folder / "unseen")])
    lineup, side = line_up(faces.labels, strictest_captures(faces.labels)), settings.input_px
    rows = (lineup.gallery, lineup.probes)
    pixels = torch.cat([torch.from_numpy(faces.pixels((side, side), own)) for own in rows])
    net.to(DEVICE, memory_format=torch.channels_last).eval()
    with autocast(settings.precision, DEVICE):
        found = [net.embed(net(to_input(own.to(DEVICE)))) for own in pixels.split(32)]
    return score([lineup.compacted()], [torch.cat(found).float()])["rank1"]


def loop(folder, settings):
    import timm  # noqa: F401  (Loading it is no part of either side.)

    seconds, (net, _) = timed(train, folder / "photos", settings, DEVICE, torch.channels_last)
    return {"seconds": seconds, "rank1": rank1(net, folder, settings)}


def stage(folder, settings):
    import timm  # noqa: F401

    seconds, _ = timed(ours, folder, settings)
    weights, module = read_weights(Location.of(folder / "out")), build_backbone(settings, seed=0)
    backbone = Backbone(module, feature_count(module, settings), settings)
    net = EmbeddingNet(backbone, len(weights["classifier.weight"]), settings, seed=0)
    net.load_state_dict(weights)
    return {"seconds": seconds, "rank1": rank1(net, folder, settings)}


def compare(folder, name):
    def run(title, side, **own):
        settings = EmbeddingSection(backbone=BACKBONES[name], **RECIPE | own)
        return side_by_side({title: partial(side, folder, settings)}, {title: KEEP_MEMORY})[title]

    print(f" {name}")
    wanted = run("tuned loop", loop, epochs=EPOCHS)
    for epochs in LADDER:
        found = run(f"{epochs} epochs", stage, epochs=epochs, early_scale=0.57)
        if found["rank1"] >= wanted["rank1"]:
            return wanted["seconds"] / found["seconds"]
    return 0


def measure():
    with tempfile.TemporaryDirectory() as scratch:
        write_faces(folder := Path(scratch))
        unseen = render_faces(RenderSettings(people=UNSEEN, seed=1))
        write_table(unseen, Location.of(folder / "unseen"))
        return least_of({n: {"embedding_to_accuracy": compare(folder, n)} for n in BACKBONES})
