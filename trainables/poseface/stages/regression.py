"""Trains the shape regressor: the squared error of equation 1's 66 parameters, each normalised."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from poseface.errors import InputError
from poseface.location import Location
from poseface.models.backbones import to_input
from poseface.models.regressor import HEADS, Parameters, Regressor
from poseface.models.weights import write_weights
from poseface.stages.regressor_settings import RECORD, RegressorSettings
from poseface.stages.shape_labels import ShapeLabels
from poseface.training.augmentation import move_pixels
from poseface.training.lanes import Lanes
from poseface.training.loop import Batch, Training, fit, on_device
from poseface.training.terms import Term, Terms, squared_error
from poseface.training.worker import History, Worker

_XY = slice(sum(HEADS[:2]) + 3, sum(HEADS[:2]) + 5)


def train_regressor(
    out: Location, worker: Worker, *, tables: Sequence[Location], settings: RegressorSettings
) -> History:
    """Writes the weights, and last a record of the settings and the held-out people's errors."""
    labels = ShapeLabels(tables, settings)
    training = RegressorTraining(labels, settings, worker)
    history = fit(training, worker, settings.seed, settings)
    if worker.rank == 0:
        write_weights(training.regressor.state_dict(), out)
        record = {
            "settings": settings.model_dump(),
            "shape_model": labels.model,
            "faces": int((~labels.held_out).sum()),
            "held_out_faces": int(labels.held_out.sum()),
            "errors": training.held_out_errors(),
            "history": history,
        }
        (out / RECORD).write_json(record)
    return history


class _Objective(nn.Module):
    def __init__(self, regressor: Regressor) -> None:
        super().__init__()
        self.regressor = regressor

    def forward(self, images: Tensor, *targets: Tensor) -> Terms:
        errors = map(squared_error, self.regressor(images), targets)
        return {n: Term(1, each.mean()) for n, each in zip(Parameters._fields, errors, strict=True)}


class RegressorTraining(Training):
    def __init__(self, labels: ShapeLabels, settings: RegressorSettings, worker: Worker) -> None:
        self._labels, self._settings, self._device = labels, settings, worker.device
        self._size = (settings.image_size,) * 2
        self._rows = np.flatnonzero(~labels.held_out)
        self._lanes = Lanes(len(self._rows), settings.batch_size, settings.seed)
        if self._lanes.count < 2 * worker.world_size:
            raise InputError(
                f"Batch norm needs two faces on each of {worker.world_size} workers, and a batch "
                f"has {self._lanes.count}."
            )
        self._share = worker.share(self._lanes.count)
        self._own = np.sort(self._rows[self._lanes.faces_of(self._share)])
        self._pixels = torch.from_numpy(labels.faces.pixels(self._size, self._own))

        torch.manual_seed(settings.seed)
        self.regressor = Regressor(settings.width, settings.image_size)
        if settings.pretrained:
            self.regressor.start_from_imagenet()
        targets = labels.targets[self._rows]
        self.regressor.mean = targets.nanmean(0)
        self.regressor.deviation = (targets - self.regressor.mean).square().nanmean(0).sqrt()
        self.regressor.deviation[_XY] = self.regressor.deviation[_XY].hypot(
            torch.tensor(settings.shift / 2)
        )
        self.net = on_device(_Objective(self.regressor), worker)

    def batches(self, epoch: int) -> Iterator[Batch]:
        # There are no mirrors: a model's modes need not be symmetric, so a mirror has no label.
        random = np.random.default_rng([self._settings.seed, epoch])
        order = self._rows[self._lanes.epoch(random)]
        limit = round(self._settings.shift * self._size[0])
        shifts_px = random.integers(-limit, limit, (*order.shape, 2), endpoint=True)
        for rows, shift in zip(order[:, self._share], shifts_px[:, self._share], strict=True):
            shift_px = torch.as_tensor(shift, device=self._device)
            pixels = self._pixels[np.searchsorted(self._own, rows)].to(self._device)
            unmirrored = torch.zeros(len(rows), dtype=torch.bool, device=self._device)
            targets = self._labels.targets[rows].to(self._device)
            targets[:, _XY] += shift_px / self._size[0]
            images = to_input(move_pixels(pixels, unmirrored, shift_px))
            fraction = len(rows) / self._lanes.count
            yield Batch((images, *self._normalised(targets)), fraction, len(order))

    def optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.net.parameters(), self._settings.learning_rate, fused=True)

    def rate_factor(self, epoch: int, step: int, steps: int) -> float:
        return (1 + math.cos(math.pi * (epoch - 1) / self._settings.epochs)) / 2

    def finished(self, history: History) -> bool:
        return len(history) > self._settings.epochs

    @torch.no_grad()
    def held_out_errors(self) -> dict[str, dict[str, float]]:
        """Each head's root-mean-square error, in deviations, beside that of the labels' mean."""
        rows = np.flatnonzero(self._labels.held_out)
        outputs = [
            torch.cat(self.regressor.eval()(to_input(torch.from_numpy(pixels).to(self._device))), 1)
            for pixels in self._labels.faces.batches(self._size, rows)
        ]
        targets = self._normalised(self._labels.targets[rows].to(self._device))
        heads = zip(
            Parameters._fields, torch.cat(outputs).split(list(HEADS), 1), targets, strict=True
        )
        return {
            name: {"regressor": _rms(output - target), "mean": _rms(target)}
            for name, output, target in heads
            if not target.isnan().all()
        }

    def _normalised(self, targets: Tensor) -> tuple[Tensor, ...]:
        """NaN too for a label that never varies, which teaches nothing."""
        varies = self.regressor.deviation > 1e-5 * self.regressor.mean.abs()
        normalised = (targets - self.regressor.mean) / self.regressor.deviation.where(
            varies, torch.nan
        )
        return tuple(normalised.split(list(HEADS), 1))


def _rms(values: Tensor) -> float:
    return values.square().nanmean().sqrt().item()
