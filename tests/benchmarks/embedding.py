"""Images a second in the embedding stage, from files to trained weights, beside a usual loop."""

import tempfile
from functools import partial
from pathlib import Path

import torch
from PIL import Image
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.baselines.embedding import train
from benchmarks.device import DEVICE, ON_GPU, print_share_of_matmul
from benchmarks.harness import COMPILED, TINY, side_by_side, timed
from poseface.data.selection import Faces
from poseface.data.writing import write_table
from poseface.location import Location
from poseface.methods.embedding import EmbeddingSettings
from poseface.methods.papers import EmbeddingSection
from poseface.models.backbones import build_backbone
from poseface.models.settings import BackboneSettings
from poseface.stages.first_stage import train_network
from poseface.synthesis.portraits import render_faces
from poseface.synthesis.views import RenderSettings
from poseface.training.trainees import Trainees
from poseface.training.worker import KEEP_MEMORY, Worker

PEOPLE, COPIES, EPOCHS = (2, 1, 1) if TINY else (32, 32, 4) if ON_GPU else (32, 1, 6)
IMAGES = PEOPLE * 16 * COPIES * EPOCHS
BACKBONES = {"casia": "casia", "resnet18": "timm/resnet18"}


def write_faces(folder):
    faces = list(render_faces(RenderSettings(people=PEOPLE))) * COPIES
    write_table(faces, Location.of(folder / "table"))
    for number, face in enumerate(faces):
        (person := folder / "photos" / face.identity).mkdir(parents=True, exist_ok=True)
        Image.fromarray(face.image).save(person / f"{number}.jpg", quality=95)


def ours(folder, settings):
    history = train_network(
        Location.of(folder / "out"),
        Worker(device=DEVICE),
        faces=Faces([Location.of(folder / "table")]),
        trainees=Trainees(),
        validation=(),
        backbone=settings.part(BackboneSettings),
        settings=settings.part(EmbeddingSettings),
        seed=0,
    )
    return None, history[-1]["loss"]["identity"]


def rate(loop, *arguments):
    import timm  # noqa: F401  (Loading it is no part of either side.)

    torch.backends.cudnn.benchmark = True
    seconds, (_, loss) = timed(loop, *arguments)
    return {"seconds": seconds, "images_a_second": IMAGES / seconds, "identity_loss": loss}


def gflop_an_image(settings):
    with FlopCounterMode(display=False) as counter:
        images = torch.zeros(2, 3, settings.input_px, settings.input_px)
        build_backbone(settings, seed=0)(images).sum().backward()
    return counter.get_total_flops() / 2e9


def compare(folder, name):
    size = {"image_size": 32} if TINY else {}
    own = EmbeddingSection(backbone=BACKBONES[name], pretrained=False, epochs=EPOCHS, **size)
    plain, compiled = (
        own.model_copy(update=u) for u in ({"precision": "float32"}, {"compile": True})
    )
    usual = partial(rate, train, folder / "photos")
    sides = {
        "usual": partial(usual, plain, DEVICE, torch.contiguous_format),
        "tuned": partial(usual, own, DEVICE, torch.channels_last),
        "posetune": partial(rate, ours, folder, own),
    } | ({"compiled": partial(rate, ours, folder, compiled)} if COMPILED else {})
    print(f" {name}")
    found = side_by_side(
        sides, dict.fromkeys([] if ON_GPU else ["tuned", "posetune", "compiled"], KEEP_MEMORY)
    )
    usual, tuned, posetune, *_ = (each["images_a_second"] for each in found.values())
    print_share_of_matmul("posetune", posetune * gflop_an_image(own))
    return {f"embedding_{name}": posetune / usual, f"embedding_vs_tuned_{name}": posetune / tuned}


def measure():
    """Each goal's ratio is that of the backbone that gains less."""
    with tempfile.TemporaryDirectory() as folder:
        write_faces(Path(folder))
        ratios = {key: r for name in BACKBONES for key, r in compare(Path(folder), name).items()}
    goals = ("embedding", "embedding_vs_tuned")
    return ratios | {goal: min(ratios[f"{goal}_{name}"] for name in BACKBONES) for goal in goals}
