"""Calls the stages directly, without Ray, on the `heads` table."""

from dataclasses import dataclass, replace

import onnx
from torch.optim.optimizer import register_optimizer_step_pre_hook

from poseface.data.selection import Faces, Selection
from poseface.evaluation.lineup import Scoring
from poseface.methods.model import Embedded, EmbeddingLayer, Fold, TrainedHead, Trunk, Untrained
from poseface.methods.papers import Peng2017
from poseface.methods.reconstruction import ReconstructionSettings
from poseface.methods.settings import FirstStageSettings
from poseface.models.recogniser import open_recogniser
from poseface.stages.artefacts import read_features
from poseface.stages.export import export_model
from poseface.stages.features import cache_features, cache_pairs
from poseface.stages.first_stage import train_network
from poseface.stages.second_stage import refit_head
from poseface.training.trainees import Trainees
from poseface.training.worker import History, Worker

PEOPLE = tuple(f"head-{number:03}" for number in range(16))
TINY = {"width": 0.125, "image_size": 24, "epochs": 2, "batch_size": 16, "precision": "float32"}
TINY_HEAD = {
    "epochs": 2,
    "fewest_steps": 1,
    "batch_size": 16,
    "precision": "float32",
    "learning_rate": 1e-3,
}
SMALL_NET = {"backbone": "support.own_code:small_net"}
EVERYONE, SCORING = Trainees(), Scoring(captures="shared")


def tiny(**settings):
    """The backbone's settings and the embedding stage's."""
    return Peng2017(embedding=TINY | settings).methods()[:2]


def embed(
    out, heads, worker=None, validation=(), people=PEOPLE, start=None, probe_px=None, **settings
):
    """The embedding stage alone, on a backbone that trains."""
    backbone, own = tiny(**settings)
    return train_network(
        out,
        worker or Worker(),
        faces=Faces([heads], people),
        trainees=EVERYONE,
        validation=validation,
        backbone=backbone,
        settings=own,
        seed=0,
        scoring=SCORING.with_(probe_px=probe_px),
        start=start,
    )


def cache(out, heads, part, worker=None, probe_px=None):
    faces = Faces([heads], PEOPLE)
    cache_features(
        out, worker or Worker(), faces=faces, part=part, mirrored=True, probe_px=probe_px
    )
    return out


@dataclass(frozen=True)
class Model:
    """A first stage's, or that of a second stage after it."""

    history: History
    settings: FirstStageSettings
    trunk: list
    """The parts from images to the first stage's features."""
    fold: Fold
    last: EmbeddingLayer | TrainedHead

    @property
    def embedded(self):
        return Embedded(self.fold.features.features, [*self.fold.features.parts, self.last])

    def embeddings(self):
        """[views, faces, features], as they are scored."""
        return read_features(self.embedded).views

    def exported(self, out):
        return exported(out, *self.trunk, self.last)


def first_stage(
    out, heads, backbone, settings, worker=None, validation=(), trainees=EVERYONE, scoring=SCORING
):
    """Any first-stage method, with the features that a second stage needs."""
    trunk, probe_px = Trunk(backbone, settings, out), scoring.probe_px
    body = Untrained(backbone, 0, "body") if settings.is_cached(backbone) else None
    cached = body and cache(out / "body", heads, body, probe_px=probe_px)
    originals = None
    if settings.NEEDS_CENTRES:
        originals = Embedded(cache(out / "originals", heads, Untrained(backbone, 0)), [])
    history = train_network(
        out,
        worker or Worker(),
        originals=originals,
        faces=Faces([heads], PEOPLE),
        trainees=trainees,
        validation=validation,
        backbone=backbone,
        settings=settings,
        seed=0,
        scoring=scoring,
        cached=cached,
    )
    if cached:
        features, parts = Embedded(cached, [trunk]), [body, trunk]
    else:
        features = Embedded(cache(out / "features", heads, trunk, probe_px=probe_px), [])
        parts = [trunk]
    cache_pairs(
        out / "pairs",
        worker or Worker(),
        faces=Faces([heads], PEOPLE),
        part=trunk,
        trainees=trainees,
        validation=validation,
        probe_px=probe_px,
        cached=cached,
    )
    fold = Fold(out, tuple(validation), features, out / "pairs")
    return Model(history, settings, parts, fold, EmbeddingLayer(out))


def tiny_head(**settings):
    return ReconstructionSettings(**TINY_HEAD | settings)


def second_stage(out, first, settings, worker=None):
    own, fold = settings.after(first.settings), first.fold
    history = refit_head(
        out,
        worker or Worker(),
        fold=fold,
        settings=own,
        seed=0,
        epochs=own.epochs,
    )
    return replace(first, history=history, last=TrainedHead(own, fold.first_stage, out, 0))


def exported(out, first, *others):
    """These parts as a checked ONNX recogniser."""
    export_model(out, Worker(), first=first, others=others)
    onnx.checker.check_model(f"{out}/model.onnx", full_check=True)
    assert b"site-packages" not in (out / "model.onnx").read_bytes()
    return open_recogniser(out / "model.onnx")


def pixels_for(recogniser, heads):
    return Selection([heads]).pixels(recogniser.size())


def interrupted(folder, after):
    """A worker that is interrupted after this epoch, and one that takes over from it."""

    def stop(history):
        if history[-1]["epoch"] == after:
            raise KeyboardInterrupt

    def go_on(history):
        assert history[-1]["epoch"] > after, "It started over."

    saving = {"checkpoint": folder / "checkpoint", "checkpoint_every_s": 0}
    return Worker(report=stop, **saving), Worker(report=go_on, **saving)


def at_each_step(look, train):
    """What `look` finds in the optimiser before each of its steps, and what `train` gives."""
    steps = []
    with register_optimizer_step_pre_hook(lambda optimiser, *_: steps.append(look(optimiser))):
        return steps, train()
