"""The reconstruction stage: trains Peng et al.'s equation 3 on a frozen trunk's cached features."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import ceil

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from poseface.data.selection import is_among
from poseface.evaluation.lineup import Captures, Lineup, line_up
from poseface.evaluation.matching import margins
from poseface.evaluation.scores import Score, score
from poseface.location import Location
from poseface.models.losses import reconstruction_terms
from poseface.models.reconstruction import ReconstructionNet, Reconstructions, Weights
from poseface.stages.artefacts import FeatureCache, read_weights, write_weights
from poseface.stages.loop import Batch, Training, fit
from poseface.stages.pairs import Pairs
from poseface.stages.settings import ReconstructionSettings
from poseface.stages.stopping import has_converged
from poseface.stages.worker import History, Worker

_HEADS = ("identity.", "non_identity.", "classifier.")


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
) -> History:
    """Train every fold as one model. Each sequence has one entry a fold."""
    held_out = tuple(map(tuple, validation))
    folds = _load_folds(tuple(embeddings), tuple(features), held_out, captures, worker.device)
    training = ReconstructionTraining(folds, settings, seed, worker, give_up)
    return fit(training, worker, seed, settings.precision)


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
    history = fit(training, worker, seed, settings.precision)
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

    @classmethod
    def load(
        cls,
        embeddings: Sequence[Location],
        features: Sequence[Location],
        validation: Sequence[Sequence[str]],
        captures: Captures,
        device: torch.device,
    ) -> "Folds":
        cached = [FeatureCache(folder).read() for folder in features]
        labels = cached[0].labels
        held_out = [is_among(labels, people) for people in validation]
        folds = zip(cached, held_out, strict=True)
        return cls(
            heads=[
                {name: tensor for name, tensor in weights.items() if name.startswith(_HEADS)}
                for weights in map(read_weights, embeddings)
            ],
            rich=torch.stack([fold.views.flatten(0, 1) for fold in cached]).to(device),
            pairs=[Pairs(labels, ~rows) for rows in held_out],
            lineups=[line_up(labels.filter(rows), captures) for rows in held_out if rows.any()],
            validation_rich=pad_sequence(
                [fold.views[0, torch.tensor(rows)] for fold, rows in folds], batch_first=True
            ).to(device),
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
        self._give_up = give_up
        self.weights = {
            "identity": settings.gamma_identity,
            "self": settings.gamma_self,
            "cross": settings.gamma_cross,
        }
        torch.manual_seed(seed)
        self.net = ReconstructionNet(folds.heads).to(worker.device)

    def batches(self, epoch: int) -> Iterator[Batch]:
        size, rich = self._settings.batch_size, self._folds.rich
        steps = ceil(max(map(len, self._folds.pairs)) / size)
        drawn = [
            pairs.draw(
                np.random.default_rng([self._seed, epoch]), steps, size, self._settings.mirror
            )
            for pairs in self._folds.pairs
        ]
        mine = torch.as_tensor(np.stack(drawn, axis=2)[..., self._worker.share(size)])
        fold = torch.arange(len(rich), device=rich.device)[:, None]
        for references, peers, classes in mine.to(rich.device).unbind(1):
            reference = rich[fold, references]
            yield Batch(
                (reference, rich[fold, peers]), (classes, reference), classes.shape[1] / size
            )

    def terms(self, outputs: Reconstructions, batch: Batch) -> dict[str, Tensor]:
        return reconstruction_terms(outputs, *batch.targets)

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
