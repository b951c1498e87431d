"""A first stage's stored output, without training one: noisy copies of random people."""

import numpy as np
import pyarrow as pa
import torch

from poseface.methods.embedding import EmbeddingSettings
from poseface.methods.embedding.network import RICH, EmbeddingNet
from poseface.methods.model import HANDOVER, SHAPE, Embedded, Fold
from poseface.methods.network import Backbone
from poseface.models.settings import BackboneSettings, LossSettings
from poseface.models.weights import write_weights
from poseface.stages.artefacts import Features
from poseface.training.pairs import PERSON

PEOPLE_A_FILE = 1500


def made_up_fold(folder, fold, folds, people, yaws):
    held_out = np.arange(people) % folds == fold
    write(folder / "pairs", np.flatnonzero(~held_out), yaws, 2, torch.bfloat16)
    write(folder / "validation", np.flatnonzero(held_out), yaws, 1, torch.float32)
    backbone = Backbone(torch.nn.Identity(), 8, BackboneSettings())
    net = EmbeddingNet(backbone, int((~held_out).sum()), EmbeddingSettings(), seed=0)
    write_weights(net.handover(), folder, HANDOVER)
    (folder / SHAPE).write_json({"loss": LossSettings().model_dump()})
    names = tuple(f"{number:07}" for number in np.flatnonzero(held_out))
    return Fold(folder, names, Embedded(folder / "validation", []), folder / "pairs")


def write(folder, people, yaws, views, dtype):
    noise = torch.randn(views, PEOPLE_A_FILE * len(yaws), RICH)
    for start in range(0, len(people), PEOPLE_A_FILE):
        own = people[start : start + PEOPLE_A_FILE]
        person = np.arange(len(own)).repeat(len(yaws))
        columns = {
            "identity": np.array([f"{number:07}" for number in own])[person],
            "yaw_deg": np.float32([*yaws] * len(own)),
            "pitch_deg": np.zeros(len(person), np.float32),
            "roll_deg": np.zeros(len(person), np.float32),
            "capture": pa.nulls(len(person), pa.string()),
            PERSON: start + person,
        }
        features = noise[:, : len(person)] + 0.4 * torch.randn(len(own), RICH)[person]
        Features(pa.table(columns), features.to(dtype)).write(folder, start * len(yaws))
