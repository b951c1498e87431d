"""The training loop of every stage: mixed precision, data parallelism and resuming.

Randomness is drawn from the seed and the epoch's number. So a checkpoint needs no random state,
and any number of workers sees the same global batches.
"""

import io
import time
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from poseface.errors import DivergedError
from poseface.evaluation.scores import Score
from poseface.location import Location
from poseface.stages.precision import autocast, training_dtype
from poseface.stages.settings import Arithmetic
from poseface.stages.worker import History, Worker

Net = TypeVar("Net", bound=nn.Module)

_BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.SyncBatchNorm)
_STEPS_BETWEEN_CHECKS = 20
"""Looking at the loss makes the host wait for a GPU, so it is not done every step."""


@dataclass(frozen=True)
class Batch:
    """One worker's part of a global batch."""

    inputs: tuple[Tensor, ...]
    targets: tuple[Tensor, ...]
    fraction: float
    """Of the global batch."""


class Training(ABC):
    """What differs between stages."""

    net: nn.Module
    weights: dict[str, float]
    """Of each loss term."""
    frozen_batch_norm = False

    @abstractmethod
    def batches(self, epoch: int) -> Iterator[Batch]: ...

    @abstractmethod
    def terms(self, outputs: Any, batch: Batch) -> dict[str, Tensor]:
        """Each term's mean over the batch: one value, or one for each stacked model."""

    @abstractmethod
    def learning_rate(self, epoch: int) -> float: ...

    @abstractmethod
    def validate(self) -> Score | None:
        """`None` if nobody is held out."""

    @abstractmethod
    def finished(self, history: History) -> bool: ...

    def optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.net.parameters(), fused=True)

    def set_training_mode(self) -> None:
        self.net.train()
        for module in self.net.modules():
            if self.frozen_batch_norm and isinstance(module, _BATCH_NORMS):
                module.eval()


def on_device(net: Net, worker: Worker) -> Net:
    """In the layout that convolutions are fastest in, and with batch norm shared among GPUs."""
    if worker.device.type == "cuda" and worker.world_size > 1:
        net = with_shared_batch_norm(net)
    net.to(worker.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return net


def with_shared_batch_norm(net: Net) -> Net:
    """Torch's converter takes any subclass for plain batch norm, and so drops timm's activations.

    A subclass that neither library knows keeps its own code, and is not shared.
    """
    from timm.layers.norm_act import BatchNormAct2d, convert_sync_batchnorm

    for module in list(net.modules()):
        for name, child in module.named_children():
            if type(child) in (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, BatchNormAct2d):
                module.add_module(name, convert_sync_batchnorm(child))
    return net


def fit(training: Training, worker: Worker, seed: int, arithmetic: Arithmetic) -> History:
    """Train until `training` is finished. Epoch 0 in the history is the starting model."""
    stepper = _Stepper(training, worker, arithmetic)
    history = stepper.restore() or [{"epoch": 0} | _validation(training, worker)]
    saved_at = time.monotonic()
    while not training.finished(history):
        epoch = len(history)
        torch.manual_seed(int(np.random.default_rng([seed, epoch, worker.rank]).integers(2**62)))
        history.append({"epoch": epoch} | stepper.run_epoch(epoch) | _validation(training, worker))
        if worker.rank == 0:
            if time.monotonic() - saved_at >= worker.checkpoint_every_s:
                stepper.save(history)
                saved_at = time.monotonic()
            worker.report(history)
    return history


def shuffled_batches(
    random: np.random.Generator, count: int, steps: int, batch_size: int
) -> NDArray[np.int64]:
    """[steps, batch_size] numbers below `count`: all of them, then again to fill the last batch."""
    return np.resize(random.permutation(count), (steps, batch_size))


@torch.no_grad()
def _validation(training: Training, worker: Worker) -> dict[str, Any]:
    training.net.eval()
    score = worker.from_first(training.validate)
    return {"score": score} if score else {}


def _read_if_whole(checkpoint: Location | None) -> bytes | None:
    """Without a sound checkpoint, training starts over. torch writes checksums but reads none."""
    if checkpoint:
        with suppress(FileNotFoundError, zipfile.BadZipFile):
            saved = checkpoint.read_bytes()
            if zipfile.ZipFile(io.BytesIO(saved)).testzip() is None:
                return saved
    return None


def _terms(training: Training, net: nn.Module, precision: torch.autocast, batch: Batch) -> Tensor:
    """[stacked models, terms], before weighting."""
    with precision:
        outputs = net(*batch.inputs)
    terms = training.terms(outputs, batch)
    return torch.stack([terms[name].view(-1) for name in training.weights], dim=1)


class _Stepper:
    def __init__(self, training: Training, worker: Worker, arithmetic: Arithmetic) -> None:
        self._training, self._worker = training, worker
        self._optimiser = training.optimiser()
        # An optimiser that keeps a `narrow` copy of the network takes that copy's gradients.
        net = getattr(self._optimiser, "narrow", training.net)
        net = net if worker.world_size == 1 else DistributedDataParallel(net)
        narrow = training_dtype(arithmetic.precision, worker.device) == torch.float16
        self._scaler = torch.GradScaler(worker.device.type, enabled=narrow)
        self._weights = torch.tensor([*training.weights.values()], device=worker.device).float()
        terms = partial(_terms, training, net, autocast(arithmetic.precision, worker.device))
        mode = "reduce-overhead" if worker.device.type == "cuda" else None
        self._terms = torch.compile(terms, mode=mode) if arithmetic.compile else terms

    def run_epoch(self, epoch: int) -> dict[str, Any]:
        self._training.set_training_mode()
        learning_rate = self._training.learning_rate(epoch)
        for group in self._optimiser.param_groups:
            group["lr"] = learning_rate
        sums = torch.zeros_like(self._weights)
        steps = 0
        for steps, batch in enumerate(self._training.batches(epoch), start=1):
            sums += self._step(batch)
            if steps % _STEPS_BETWEEN_CHECKS == 0:
                self._finite_total(sums, epoch)
        means = self._finite_total(sums, epoch) / steps
        terms = dict(zip(self._training.weights, means.tolist(), strict=True))
        total = float(self._weights @ means)
        return {"learning_rate": learning_rate, "loss": {"total": total} | terms}

    def _step(self, batch: Batch) -> Tensor:
        # Workers' gradients are averaged, so an uneven share is weighted by its size.
        terms = self._terms(batch) * batch.fraction
        self._scaler.scale((terms * self._weights).sum() * self._worker.world_size).backward()
        self._scaler.step(self._optimiser)
        self._scaler.update()
        self._optimiser.zero_grad()
        return terms.detach().mean(0)

    def _finite_total(self, sums: Tensor, epoch: int) -> Tensor:
        total = self._worker.total(sums)
        if not (self._weights @ total).isfinite():
            raise DivergedError(f"the loss was not finite in epoch {epoch}")
        return total

    def _parts(self) -> dict[str, Any]:
        return {"net": self._training.net, "optimiser": self._optimiser, "scaler": self._scaler}

    def save(self, history: History) -> None:
        if self._worker.checkpoint:
            state = {name: part.state_dict() for name, part in self._parts().items()}
            torch.save(state | {"history": history}, buffer := io.BytesIO())
            self._worker.checkpoint.write_bytes(buffer.getvalue())

    def restore(self) -> History:
        if not (saved := self._worker.from_first(lambda: _read_if_whole(self._worker.checkpoint))):
            return []
        state = torch.load(io.BytesIO(saved), "cpu", weights_only=True)
        for name, part in self._parts().items():
            if state[name]:  # A loss scaler that was off saves nothing.
                part.load_state_dict(state[name])
        history: History = state["history"]
        return history
