"""The reconstruction stage: trains Peng et al.'s equation 3 on a frozen trunk's cached features."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import ceil

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from poseface.data.selection import is_among
from poseface.errors import InputError
from poseface.evaluation.lineup import Captures, Lineup, line_up, may_be_scored
from poseface.evaluation.matching import margins
from poseface.evaluation.scores import Score, score
from poseface.location import Location
from poseface.models.identity import PairLoss
from poseface.models.losses import build_loss, pair_term, reconstruction_terms
from poseface.models.reconstruction import ReconstructionNet, Reconstructions, Weights, rows_of
from poseface.models.settings import LossSettings
from poseface.stages.artefacts import FeatureCache, read_settings, read_weights, write_weights
from poseface.stages.loop import Batch, Training, fit
from poseface.stages.narrow_adam import NarrowAdam
from poseface.stages.pairs import Pairs, without_repeats
from poseface.stages.precision import training_dtype
from poseface.stages.settings import ReconstructionSettings
from poseface.stages.stopping import has_converged
from poseface.stages.worker import History, Worker

_HEADS = ("identity.", "non_identity.", "classifier.")
_ROWS_A_BLOCK = 8
"""References are padded to whole blocks, because each new shape costs a new kernel."""


def cross_validate(
    worker: Worker,
    *,
    embeddings: Sequence[Location],
    features: Sequence[Location],
    validation: Sequence[Sequence[str]],
    captures: Captures,
    settings: ReconstructionSettings,
    seed: int,
    give_up: Callable[[History], bool] = lambda history: False,
    probe_px: int | None = None,
) -> History:
    """Train every fold as one model. Each sequence has one entry a fold."""
    held_out = tuple(map(tuple, validation))
    folds = _load_folds(
        tuple(embeddings), tuple(features), held_out, captures, worker.device, probe_px
    )
    training = ReconstructionTraining(folds, settings, seed, worker, give_up)
    return fit(training, worker, seed, settings)


def refit(
    out: Location,
    worker: Worker,
    *,
    embedding: Location,
    features: Location,
    settings: ReconstructionSettings,
    seed: int,
) -> History:
    """Train on everyone for exactly `settings.epochs`. Weights are named as `EmbeddingNet`'s."""
    folds = Folds.load([embedding], [features], [()], "shared", worker.device)
    training = ReconstructionTraining(folds, settings, seed, worker)
    history = fit(training, worker, seed, settings)
    if worker.rank == 0:
        write_weights(training.net.weights_of(fold=0), out)
    return history


@dataclass(frozen=True)
class Folds:
    """What the trials on one set of trunks have in common. Every fold holds the same faces."""

    heads: Sequence[Weights]
    rich: Tensor
    """[folds, faces and then their mirrors, features]"""
    pairs: Sequence[Pairs]
    lineups: Sequence[Lineup]
    validation_rich: Tensor
    """[folds, the rows of the fold's lineup, features]"""
    loss: LossSettings = field(default_factory=LossSettings)
    """What the heads were trained with."""
    _rich_in: dict[torch.dtype, Tensor] = field(default_factory=dict, init=False)

    def rich_in(self, dtype: torch.dtype) -> Tensor:
        if dtype not in self._rich_in:
            self._rich_in[dtype] = self.rich.to(dtype)
        return self._rich_in[dtype]

    @classmethod
    def load(
        cls,
        embeddings: Sequence[Location],
        features: Sequence[Location],
        validation: Sequence[Sequence[str]],
        captures: Captures,
        device: torch.device,
        probe_px: int | None = None,
    ) -> "Folds":
        cached = [FeatureCache(folder).read() for folder in features]
        labels = cached[0].labels
        trunk, scorable = read_settings(embeddings[0]), may_be_scored(labels, captures)
        held_out = [is_among(labels, people) & scorable for people in validation]
        lineups = [line_up(labels.filter(rows), captures) for rows in held_out if rows.any()]
        scored = [
            fold.as_scored(rows[lineup.probes], probe_px)[rows]
            for fold, rows, lineup in zip(
                cached, map(np.flatnonzero, held_out), lineups, strict=False
            )
        ]
        return cls(
            heads=[
                {name: tensor for name, tensor in weights.items() if name.startswith(_HEADS)}
                for weights in map(read_weights, embeddings)
            ],
            rich=torch.stack([fold.views[:2].flatten(0, 1) for fold in cached]).to(device),
            pairs=[Pairs(labels, trunk.rows(labels, people)) for people in validation],
            lineups=lineups,
            validation_rich=pad_sequence(scored or [cached[0].views[0, :0]], True).to(device),
            loss=trunk.only_loss(),
        )


# A warm worker runs trial after trial on the same folds.
_load_folds = lru_cache(maxsize=1)(Folds.load)


class ReconstructionTraining(Training):
    net: ReconstructionNet

    def __init__(
        self,
        folds: Folds,
        settings: ReconstructionSettings,
        seed: int,
        worker: Worker,
        give_up: Callable[[History], bool] = lambda history: False,
    ) -> None:
        self._folds, self._settings, self._seed, self._worker = folds, settings, seed, worker
        self._give_up, self._dtype = give_up, training_dtype(settings.precision, worker.device)
        if not all(folds.pairs):
            raise InputError("No training person of a fold has both a frontal and a turned face.")
        self._loss = build_loss(settings.loss_after(folds.loss))
        if isinstance(self._loss, PairLoss) and settings.batch_size < 2:
            raise InputError("A pair loss compares pairs, so it needs a batch_size of 2 or more.")
        self.weights = {"identity": settings.gamma_identity}
        if decodes := bool(settings.gamma_self or settings.gamma_cross):
            self.weights |= {"self": settings.gamma_self, "cross": settings.gamma_cross}
        if settings.gamma_pair:
            self.weights["pair"] = settings.gamma_pair
        torch.manual_seed(seed)
        self.net = ReconstructionNet(folds.heads, self._loss, decodes).to(worker.device)

    def batches(self, epoch: int) -> Iterator[Batch]:
        size, rich = self._settings.batch_size, self._folds.rich_in(self._dtype)
        steps = ceil(max(map(len, self._folds.pairs)) / size)
        drawn = [
            pairs.draw(
                np.random.default_rng([self._seed, epoch]), steps, size, self._settings.mirror
            )
            for pairs in self._folds.pairs
        ]
        repeated, *others = np.stack(drawn, axis=2)[..., self._worker.share(size)]
        different, places = without_repeats(repeated)
        needed = (places.max((1, 2)) // _ROWS_A_BLOCK + 1) * _ROWS_A_BLOCK
        mine = torch.as_tensor(np.stack([different, places, *others], axis=1), device=rich.device)
        for (references, which, peers, classes), count in zip(mine, needed.tolist(), strict=True):
            faces = rows_of(rich, references[:, :count]), rows_of(rich, peers)
            yield Batch((*faces, which), (classes,), classes.shape[1] / size)

    def optimiser(self) -> torch.optim.Optimizer:
        if (self._worker.device.type, self._dtype) == ("cpu", torch.bfloat16):
            return NarrowAdam(self.net)
        return super().optimiser()

    def terms(self, outputs: Reconstructions, batch: Batch) -> dict[str, Tensor]:
        (person,), people = batch.targets, self.net.people
        terms = reconstruction_terms(outputs, person, people, self._loss, self._worker.gather)
        return terms | ({"pair": pair_term(outputs)} if "pair" in self.weights else {})

    def learning_rate(self, epoch: int) -> float:
        return self._settings.learning_rate

    def validate(self) -> Score | None:
        if not (lineups := self._folds.lineups):
            return None
        return score(
            lineups, list(map(margins, self.net.identity(self._folds.validation_rich), lineups))
        )

    def finished(self, history: History) -> bool:
        converged = has_converged(history, self._settings.epochs, self._settings.patience)
        return converged or self._give_up(history)
