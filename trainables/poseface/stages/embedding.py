"""The embedding stage: trains equation 2 of Peng et al."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from poseface.data.selection import Runs, Selection, class_numbers, is_among, is_view
from poseface.errors import InputError
from poseface.evaluation.lineup import Captures, line_up, may_be_scored
from poseface.evaluation.matching import margins
from poseface.evaluation.scores import Score, score
from poseface.location import Location
from poseface.models.backbones import build_backbone, feature_count
from poseface.models.embedding import LANDMARKS, POSE, EmbeddingNet, Predictions
from poseface.models.identity import PairLoss
from poseface.models.losses import build_loss, embedding_terms
from poseface.stages.artefacts import FeatureCache, read_weights, write_settings, write_weights
from poseface.stages.augmentation import geometry_of, move_geometry, normalisation
from poseface.stages.loop import Batch, Training, fit, on_device
from poseface.stages.precision import autocast
from poseface.stages.sampling import Sampler, Views
from poseface.stages.settings import EmbeddingSettings
from poseface.stages.sources import Cached, Photos
from poseface.stages.worker import History, Worker


def train_embedding(
    out: Location,
    worker: Worker,
    *,
    tables: Sequence[Location],
    people: Sequence[str] | None,
    validation: Sequence[str],
    captures: Captures,
    settings: EmbeddingSettings,
    seed: int,
    frozen_features: Location | None = None,
    barred: Sequence[Runs] = (),
    start: Location | None = None,
    probe_px: int | None = None,
    views: Location | None = None,
    view_share: float = 0,
) -> History:
    """Train on `people` less `validation`, who only draw the validation curve.

    A frozen backbone is not run here: `frozen_features` holds its output for the same faces.
    `start` is an earlier embedding stage, whose weights are fine-tuned under a new classifier.
    In `view_share` of each batch, one of the person's synthetic `views` takes a photo's place.
    """
    faces = Selection(tables, people, barred, views)
    training = EmbeddingTraining(
        faces, frozen_features, validation, captures, settings, seed, worker, probe_px, view_share
    )
    if start:
        _start_from(start, training.net)
    history = fit(training, worker, seed, settings)
    if worker.rank == 0:
        write_weights(training.net.state_dict(), out)
        write_settings(settings, out)
    return history


def _start_from(stage: Location, net: EmbeddingNet) -> None:
    try:
        net.load_state_dict(read_weights(stage) | net.classifier.state_dict(prefix="classifier."))
    except RuntimeError as error:
        raise InputError(
            "Fine-tuning needs the backbone of the stage that it starts from."
        ) from error


class EmbeddingTraining(Training):
    net: EmbeddingNet

    def __init__(
        self,
        faces: Selection,
        frozen_features: Location | None,
        validation: Sequence[str],
        captures: Captures,
        settings: EmbeddingSettings,
        seed: int,
        worker: Worker,
        probe_px: int | None = None,
        view_share: float = 0,
    ) -> None:
        self._settings, self._seed, self._worker = settings, seed, worker
        self._loss, self._probe_px = build_loss(settings), probe_px
        self.weights = {
            "identity": settings.lambda_identity,
            "pose": settings.lambda_pose,
            "landmarks": settings.lambda_landmarks,
        }
        if isinstance(self._loss, PairLoss):
            self.weights["classifier"] = 1.0
        held_out = is_among(faces.labels, validation) & may_be_scored(faces.labels, captures)
        self._held_out_rows = self._on_device(np.flatnonzero(held_out))
        self._lineup = line_up(faces.labels.filter(held_out), captures) if validation else None

        training = settings.rows(faces.labels, validation) & (
            ~is_view(faces.labels) | bool(view_share)
        )
        labels, rows = faces.labels.filter(training), np.flatnonzero(training)
        classes, run = class_numbers(labels), self._loss.faces_a_person
        photos = len(labels) - int(is_view(labels).sum())
        self._sampler = Sampler(classes[:photos], settings.batch_size, run, seed, worker)
        self._views = Views(classes, photos, view_share)
        needed = held_out & (worker.rank == 0)
        needed[rows[self._views.with_those_of(self._sampler.needed())]] = True
        self._source: Cached | Photos
        backbone = build_backbone(settings, seed)
        if frozen_features:
            cache = FeatureCache(frozen_features)
            self._source = Cached(cache, np.flatnonzero(needed), worker.device)
            features = cache.width
        else:
            self._source = Photos(faces, np.flatnonzero(needed), settings.input_px, worker.device)
            features = feature_count(backbone, settings)

        self._rows = self._on_device(rows)
        self._classes = self._on_device(classes)
        self._geometry = geometry_of(labels).to(worker.device)
        mirror, shift_px = self._draw_moves(np.random.default_rng(seed), (len(labels),))
        augmented = move_geometry(self._geometry, mirror, shift_px / settings.input_px)
        self._mean, self._deviation = normalisation(self._geometry, augmented)

        net = EmbeddingNet(backbone, features, int(classes.max()) + 1, self._loss.scores)
        self.net = on_device(net, worker)
        self.frozen_batch_norm = settings.freeze_batch_norm

    def batches(self, epoch: int) -> Iterator[Batch]:
        random = np.random.default_rng([self._seed, epoch])
        order = self._on_device(self._views.mixed_into(self._sampler.epoch(random), random))
        drawn, share = (order, *self._draw_moves(random, order.shape)), self._sampler.share
        for faces, mirror, shift_px in zip(*(part[:, share] for part in drawn), strict=True):
            geometry = move_geometry(
                self._geometry[faces], mirror, shift_px / self._settings.input_px
            )
            pose, landmarks = ((geometry - self._mean) / self._deviation).split(
                [POSE, LANDMARKS], 1
            )
            yield Batch(
                inputs=(self._source.take(self._rows[faces], mirror, shift_px),),
                targets=(self._classes[faces], pose, landmarks),
                fraction=len(faces) / self._sampler.batch_size,
            )

    def terms(self, outputs: Predictions, batch: Batch) -> dict[str, Tensor]:
        person, pose, landmarks = batch.targets
        return embedding_terms(outputs, person, pose, landmarks, self._loss, self._worker.gather)

    def learning_rate(self, epoch: int) -> float:
        drops = (epoch - 1) // self._settings.decay_epochs
        return self._settings.learning_rate * self._settings.decay**drops

    def validate(self) -> Score | None:
        if self._lineup is None:
            return None
        embeddings, probes = [], self._held_out_rows[self._lineup.probes]
        for rows in self._held_out_rows.split(self._settings.batch_size):
            unmoved = torch.zeros_like(rows, dtype=torch.bool), rows.new_zeros(len(rows), 2)
            inputs = self._source.take(rows, *unmoved)
            if self._probe_px and (distant := torch.isin(rows, probes)).any():
                inputs[distant] = self._source.take_distant(rows[distant], self._probe_px)
            with autocast(self._settings.precision, self._worker.device):
                embeddings.append(self.net.identity(self.net.trunk(inputs)))
        return score([self._lineup], [margins(torch.cat(embeddings), self._lineup)])

    def finished(self, history: History) -> bool:
        return len(history) > self._settings.epochs

    def _draw_moves(
        self, random: np.random.Generator, shape: Sequence[int]
    ) -> tuple[Tensor, Tensor]:
        limit = (
            0 if self._settings.frozen else round(self._settings.shift * self._settings.input_px)
        )
        mirror = (random.random(shape) < 0.5) & self._settings.mirror
        shift_px = random.integers(-limit, limit, (*shape, 2), endpoint=True)
        return self._on_device(mirror), self._on_device(shift_px)

    def _on_device(self, array: NDArray[np.generic]) -> Tensor:
        return torch.as_tensor(array, device=self._worker.device)
