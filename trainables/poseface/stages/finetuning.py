"""The fine-tuning stage: ArcFace on the faces of one pose set (Ung et al., §4.1.3)."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from poseface.data.pose_grid import Grid
from poseface.data.selection import Runs, Selection, class_numbers, is_among
from poseface.errors import InputError
from poseface.location import Location
from poseface.models.arcface import arcface_loss
from poseface.models.backbones import feature_count
from poseface.models.finetuning import FineTuningNet, cut
from poseface.models.settings import BackboneSettings
from poseface.stages.artefacts import FeatureCache, write_weights
from poseface.stages.lanes import Lanes
from poseface.stages.loop import Batch, Training, fit, on_device
from poseface.stages.settings import FineTuningSettings, TrainingSet
from poseface.stages.sources import Cached, Photos
from poseface.stages.worker import History, Worker

_MOMENTUM = 0.9


def finetune(
    out: Location,
    worker: Worker,
    *,
    tables: Sequence[Location],
    people: Sequence[str],
    validation: Sequence[str],
    grid: Grid,
    training_set: TrainingSet,
    recogniser: BackboneSettings,
    settings: FineTuningSettings,
    seed: int,
    body_features: Location | None = None,
    barred: Sequence[Runs] = (),
) -> History:
    """Train on `people` less `validation`. With `body_features`, only the last layer trains."""
    faces = FeatureCache(body_features) if body_features else Selection(tables, people, barred)
    rows = np.flatnonzero(training_rows(faces.labels, validation, grid, training_set))
    if len(faces.labels["identity"].take(rows).unique()) < 2:
        raise InputError(f"Fewer than two training people have a face at {training_set.poses}.")
    mirrored = (
        rows[grid.angles(faces.labels).yaw_deg[rows] != 0] if training_set.mirror else rows[:0]
    )
    training = FineTuning(faces, rows, mirrored, recogniser, settings, seed, worker)
    history = fit(training, worker, seed, settings)
    if worker.rank == 0:
        write_weights(training.net.state_dict(), out)
    return history


def training_rows(
    labels: pa.Table, validation: Sequence[str], grid: Grid, training_set: TrainingSet
) -> NDArray[np.bool_]:
    return grid.angles(labels).within(training_set.poses) & ~is_among(labels, validation)


class FineTuning(Training):
    """An epoch has each of `rows`, and the mirror image of each of `mirrored`."""

    net: FineTuningNet

    def __init__(
        self,
        faces: Selection | FeatureCache,
        rows: NDArray[np.intp],
        mirrored: NDArray[np.intp],
        recogniser: BackboneSettings,
        settings: FineTuningSettings,
        seed: int,
        worker: Worker,
    ) -> None:
        self._settings, self._seed, self._device = settings, seed, worker.device
        self.weights = {"identity": 1.0}
        samples = np.concatenate([rows, mirrored])
        classes = class_numbers(faces.labels.select(["identity"]).take(samples))
        self._samples = np.stack([samples, np.arange(len(samples)) >= len(rows), classes])
        self._lanes = Lanes(len(samples), settings.batch_size, seed)
        self._share = worker.share(self._lanes.count)
        needed = np.unique(samples[self._lanes.faces_of(self._share)])

        body, last = cut(recogniser, seed)
        self._source: Cached | Photos
        if isinstance(faces, FeatureCache):
            self._source = Cached(faces, needed, worker.device)
            body, inputs = nn.Identity(), faces.width
        else:
            self._source = Photos(faces, needed, recogniser.input_px, worker.device)
            inputs = feature_count(body, recogniser)
        torch.manual_seed(seed)
        self.net = on_device(FineTuningNet(body, last, inputs, int(classes.max()) + 1), worker)
        self.frozen_batch_norm = isinstance(faces, FeatureCache) or settings.freeze_batch_norm

    def batches(self, epoch: int) -> Iterator[Batch]:
        order = self._lanes.epoch(np.random.default_rng([self._seed, epoch]))[:, self._share]
        drawn = torch.as_tensor(self._samples[:, order], device=self._device).contiguous()
        for rows, mirror, classes in drawn.unbind(1):
            inputs = self._source.take(rows, mirror.bool(), rows.new_zeros(len(rows), 2))
            yield Batch((inputs,), (classes,), len(rows) / self._lanes.count)

    def terms(self, outputs: Tensor, batch: Batch) -> dict[str, Tensor]:
        settings, (person,) = self._settings, batch.targets
        loss = arcface_loss(outputs, person, settings.scale, settings.margin_rad, settings.focus)
        return {"identity": loss}

    def optimiser(self) -> torch.optim.Optimizer:
        parameters, decay = self.net.parameters(), self._settings.weight_decay
        if self._settings.optimiser == "sgd":
            return torch.optim.SGD(parameters, momentum=_MOMENTUM, weight_decay=decay, fused=True)
        return torch.optim.AdamW(parameters, weight_decay=decay, fused=True)

    def learning_rate(self, epoch: int) -> float:
        return self._settings.learning_rate

    def validate(self) -> None:
        """Scoring depends on the gallery, so it is left to the trials, which share this stage."""

    def finished(self, history: History) -> bool:
        return len(history) > self._settings.epochs
