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
from functools import partial, reduce
from statistics import mean
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from poseface.errors import DivergedError, InputError, PrunedError
from poseface.evaluation.scores import Score
from poseface.location import Location
from poseface.plugins import is_users
from poseface.training.optimisers import build_optimiser
from poseface.training.precision import autocast, training_dtype
from poseface.training.settings import Arithmetic, TrainingSettings
from poseface.training.terms import Terms
from poseface.training.worker import History, Worker

_STEPS_BETWEEN_CHECKS = 20
"""Looking at the loss makes the host wait for a GPU, so it is not done every step."""


@dataclass(frozen=True)
class Batch:
    """One worker's part of a global batch."""

    inputs: tuple[Tensor, ...]
    fraction: float
    """Of the global batch."""
    steps: int
    """In its epoch."""


class Training(ABC):
    """What differs between stages."""

    net: nn.Module
    """All that trains. It maps a batch's inputs to the loss's `Terms`."""
    may_leave_parameters_unused = False
    may_be_promoted = False
    """Whether, once pruned, it keeps a checkpoint for a later trial to go on from."""
    max_grad_norm: float | None = None

    @abstractmethod
    def batches(self, epoch: int) -> Iterator[Batch]: ...

    @abstractmethod
    def optimiser(self) -> torch.optim.Optimizer: ...

    @abstractmethod
    def rate_factor(self, epoch: int, step: int, steps: int) -> float:
        """Of the optimiser's learning rate. Epochs count from 1, and an epoch's steps from 0."""

    @abstractmethod
    def finished(self, history: History) -> bool: ...

    def validate(self) -> Score | None:
        """`None` if nobody is held out."""
        return None

    def set_training_mode(self) -> None:
        self.net.train()


class MethodTraining(Training):
    """A training that a method's settings describe."""

    settings: TrainingSettings

    def optimiser(self) -> torch.optim.Optimizer:
        own = self.settings
        self.max_grad_norm = None if own.max_grad_norm == "none" else own.max_grad_norm
        self.may_leave_parameters_unused |= any(map(is_users, own.named_code()))
        return build_optimiser(self.net.parameters(), own)

    def rate_factor(self, epoch: int, step: int, steps: int) -> float:
        return self.settings.rate_factor(epoch, step, steps)

    def finished(self, history: History) -> bool:
        return len(history) > self.settings.epochs


def on_device[Net: nn.Module](net: Net, worker: Worker) -> Net:
    """In the layout that convolutions are fastest in, and with batch norm shared among GPUs."""
    if worker.device.type == "cuda" and worker.world_size > 1:
        net = with_shared_batch_norm(net)
    net.to(worker.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return net


def with_shared_batch_norm[Net: nn.Module](net: Net) -> Net:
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
        if (epoch := len(history)) > 1 and worker.from_first(partial(worker.is_pruned, history)):
            if training.may_be_promoted and worker.rank == 0:
                stepper.save(history)
            raise PrunedError(history)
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


def _terms(net: nn.Module, precision: torch.autocast, *inputs: Tensor) -> dict[str, Tensor]:
    """The weighted `total` and each term, with a value for each stacked model."""
    with precision:
        terms: Terms = net(*inputs)
    values = {name: term.value.float().view(-1) for name, term in terms.items()}
    weighted = (terms[name].weight * value for name, value in values.items())
    return {"total": reduce(torch.add, weighted)} | values


class _Stepper:
    def __init__(self, training: Training, worker: Worker, arithmetic: Arithmetic) -> None:
        self._training, self._worker = training, worker
        self._optimiser = training.optimiser()
        self._rates = [group["lr"] for group in self._optimiser.param_groups]
        # An optimiser that keeps a `narrow` copy of the network takes that copy's gradients.
        net = getattr(self._optimiser, "narrow", training.net)
        if worker.world_size > 1:
            unused = training.may_leave_parameters_unused
            net = DistributedDataParallel(net, find_unused_parameters=unused)
        narrow = training_dtype(arithmetic.precision, worker.device) == torch.float16
        self._scaler = torch.GradScaler(worker.device.type, enabled=narrow)
        terms = partial(_terms, net, autocast(arithmetic.precision, worker.device))
        mode = "reduce-overhead" if worker.device.type == "cuda" else None
        self._terms = torch.compile(terms, mode=mode) if arithmetic.compile else terms

    def run_epoch(self, epoch: int) -> dict[str, Any]:
        """The learning rate and each term are means over the epoch's steps."""
        self._training.set_training_mode()
        sums, factors = torch.zeros((), device=self._worker.device), []
        for step, batch in enumerate(self._training.batches(epoch)):
            factors.append(self._training.rate_factor(epoch, step, batch.steps))
            for group, rate in zip(self._optimiser.param_groups, self._rates, strict=True):
                group["lr"] = rate * factors[-1]
            terms = self._terms(*batch.inputs)
            sums = sums + torch.stack([*terms.values()]).detach().mean(1) * batch.fraction
            # Workers' gradients are averaged, so an uneven share is weighted by its size.
            self._descend(terms["total"].sum() * (batch.fraction * self._worker.world_size))
            if len(factors) % _STEPS_BETWEEN_CHECKS == 0:
                self._finite_total(sums, epoch)
        means = (self._finite_total(sums, epoch) / len(factors)).tolist()
        loss = dict(zip(terms, means, strict=True))
        return {"learning_rate": self._rates[0] * mean(factors), "loss": loss}

    def _descend(self, loss: Tensor) -> None:
        if not loss.requires_grad:
            raise InputError("The loss has no gradient: no term depends on anything that trains.")
        self._scaler.scale(loss).backward()
        if limit := self._training.max_grad_norm:
            self._scaler.unscale_(self._optimiser)
            nn.utils.clip_grad_norm_(self._training.net.parameters(), limit)
        self._scaler.step(self._optimiser)
        self._scaler.update()
        self._optimiser.zero_grad()

    def _finite_total(self, sums: Tensor, epoch: int) -> Tensor:
        if not (total := self._worker.total(sums)).isfinite().all():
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
