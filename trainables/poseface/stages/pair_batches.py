"""A second stage's batches, gathered a block of steps at a time so that memory does not grow."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import ceil

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from poseface.methods.settings import SecondStageSettings
from poseface.stages.folds import Folds
from poseface.stages.mapped import prefetched, to_device
from poseface.training.loop import Batch
from poseface.training.pairs import without_repeats
from poseface.training.worker import Worker

_PAIRS_A_BLOCK = 2048
_ROWS_A_SHAPE = 8
"""References are padded to a multiple of this, because each new shape costs a new kernel."""

Drawn = Sequence[NDArray[np.int64]]
"""For each fold, [3, steps, batch_size] as a `PairSampler` draws them."""


@dataclass(frozen=True)
class PairBatches:
    """Each input has a leading axis of folds."""

    folds: Folds
    settings: SecondStageSettings
    seed: int
    worker: Worker
    dtype: torch.dtype

    @cached_property
    def people(self) -> list[int]:
        """In each fold's classifier, as a step sees it."""
        own, counts = self.settings, [len(centres) for centres in self._centres]
        # A user's loss may keep something for each person.
        if own.sampled_people == "all" or own.loss not in own.LOSSES:
            return counts
        return [min(count, max(own.sampled_people, 2 * self._pairs_a_block)) for count in counts]

    def epoch(self, epoch: int) -> Iterator[Batch]:
        folds, own, device = self.folds.training, self.settings, self.worker.device
        size, random = own.batch_size, partial(np.random.default_rng, [self.seed, epoch])
        steps = max(ceil(max(len(fold.pairs) for fold in folds) / size), own.fewest_steps)
        a_block = self._pairs_a_block // size
        drawn = zip(
            *(f.pairs.blocks(random(), steps, size, own.mirror, a_block) for f in folds),
            strict=True,
        )
        on_host = device.type == "cuda" and all(fold.features.is_cpu for fold in folds)
        gathered = partial(self._gathered, np.random.default_rng([self.seed, epoch, 1]))
        for needed, by_step, centres in prefetched(gathered, drawn, on_host):
            references, peers, *others = (self._stacked(each) for each in by_step)
            references, peers = (self._in_units(each) for each in (references, peers))
            classifier = self._classifier(centres) if centres else self._whole_classifier
            for step, count in enumerate(needed):
                which, *labels = (each[step] for each in others)
                inputs = references[step, :, :count], which, peers[step], *labels, classifier
                yield Batch(inputs, which.shape[1] / size, steps)

    def _gathered(
        self, random: np.random.Generator, drawn: Drawn
    ) -> tuple[list[int], list[Sequence[Tensor]], list[Tensor]]:
        """The references that each step needs, each input by fold, and any sampled centres."""
        share = self.worker.share(self.settings.batch_size)
        distinct, places = without_repeats(np.stack([own[0, :, share] for own in drawn]))
        needed = (places.max((0, 2)) // _ROWS_A_SHAPE + 1) * _ROWS_A_SHAPE
        is_sampled = self.people != [len(each) for each in self._centres]
        by_fold, centres = [], []
        for n, (fold, (references, peers, person)) in enumerate(
            zip(self.folds.training, drawn, strict=True)
        ):
            peers = fold.from_afar(peers) if self.settings.distant_peers else peers
            place = person
            if is_sampled:
                chosen = _with_others(
                    np.unique(person), self.people[n], len(self._centres[n]), random
                )
                place = np.searchsorted(chosen, person)
                centres.append(self._centres[n][chosen])
            labels = person, place, fold.poses(references), fold.poses(peers)
            faces = fold.features[distinct[n, :, : needed.max()]], fold.features[peers[:, share]]
            own = (places[n], *(each[:, share] for each in labels))
            by_fold.append([*faces, *map(torch.from_numpy, own)])
        return needed.tolist(), [*zip(*by_fold, strict=True)], centres

    @property
    def _pairs_a_block(self) -> int:
        return max(_PAIRS_A_BLOCK // self.settings.batch_size, 1) * self.settings.batch_size

    @property
    def _centres(self) -> list[Tensor]:
        return [fold.handover["classifier.weight"] for fold in self.folds.training]

    @cached_property
    def _whole_classifier(self) -> Tensor:
        return self._classifier(self._centres)

    def _classifier(self, centres: list[Tensor]) -> Tensor:
        """[folds, features, people]"""
        return to_device(pad_sequence(centres, True).mT.contiguous(), self.worker.device)

    def _stacked(self, by_fold: Sequence[Tensor]) -> Tensor:
        """[steps, folds, ...]"""
        return torch.stack([to_device(own, self.worker.device) for own in by_fold], 1)

    def _in_units(self, features: Tensor) -> Tensor:
        return (features if self.folds.unit == 1 else features.float() / self.folds.unit).to(
            self.dtype
        )


def _with_others(
    present: NDArray[np.int64], count: int, people: int, random: np.random.Generator
) -> NDArray[np.int64]:
    """These people and others at random, as in Partial FC (An et al., CVPR 2022), in order."""
    others = np.setdiff1d(np.arange(people), present, assume_unique=True)
    return np.union1d(present, random.choice(others, count - len(present), replace=False))
