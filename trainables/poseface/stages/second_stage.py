"""The second stage: trains a `Head` on pairs of the first stage's cached features."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from poseface.errors import InputError
from poseface.evaluation.lineup import RANK1
from poseface.evaluation.scores import Score, score
from poseface.location import Location
from poseface.methods.head import ClosedForm, Head, Pairs, Start, build_head
from poseface.methods.model import Fold
from poseface.methods.settings import SecondStageSettings
from poseface.models.identity import ClassLoss, IdentityLoss, PairLoss, build_loss, require_loss
from poseface.models.weights import Weights, under, write_weights
from poseface.settings import MOST_EPOCHS
from poseface.stages.folds import Folds, with_pairs
from poseface.stages.mapped import LinedUp
from poseface.stages.pair_batches import PairBatches
from poseface.training.loop import Batch, MethodTraining, fit
from poseface.training.narrow_adam import NarrowAdam
from poseface.training.precision import training_dtype
from poseface.training.stacking import stacked, unstacked
from poseface.training.stopping import has_converged
from poseface.training.terms import ExtraTerms, Gather, Term, Terms
from poseface.training.worker import History, Worker

_MOST_PAIRS_SOLVED_FOR = 2**14


def refit_head(
    out: Location,
    worker: Worker,
    *,
    fold: Fold,
    settings: SecondStageSettings,
    seed: int,
    epochs: int,
) -> History:
    """Train on everyone, and stop where the trial was at its best."""
    folds = Folds.load([with_pairs(fold)], None, worker.device)
    training = HeadTraining(folds, settings, seed, worker, epochs)
    history = training.run()
    if worker.rank == 0:
        write_weights(training.net.weights_of(fold=0), out)
        write_weights({"unit": torch.tensor(folds.unit, dtype=torch.float64)}, out, "unit")
    return history


class _Group(nn.Module):
    """The head and the losses of one fold, or of all folds if they are stacked."""

    padding: Tensor

    def __init__(
        self,
        head: Head,
        loss: IdentityLoss,
        extra: ExtraTerms,
        people: list[int],
        gather: Gather,
    ) -> None:
        super().__init__()
        self.head, self.identity_loss, self.extra, self._gather = head, loss, extra, gather
        # Folds differ in their number of people. A logit of -inf takes the padding out of softmax.
        self._people = people
        padding = pad_sequence([torch.zeros(count) for count in self._people], True, -torch.inf)
        self.register_buffer("padding", padding[:, None], False)

    def forward(self, *batch: Tensor) -> Terms:
        references, which, peers, person, place, reference_pose, peer_pose, classifier = batch
        folds = len(person) if person.ndim > 1 else 0

        def identity_loss(of_references: Tensor, of_peers: Tensor) -> Tensor:
            given = of_references, of_peers, place, classifier
            return self._identity(*given) if folds else self._identity(*(t[None] for t in given))[0]

        pairs = Pairs(references, which, peers, person, reference_pose, peer_pose, identity_loss)
        if not isinstance(own := self.head.loss(pairs), dict) or not own:
            raise InputError(f"{type(self.head).__name__}.loss must give a dict of named terms.")
        terms = {name: t if isinstance(t, tuple) else (1, t) for name, t in own.items()}
        checked = {
            n: Term(w, require_loss(v, self.head, False, folds)) for n, (w, v) in terms.items()
        }
        if not self.extra.is_empty:
            embeddings = self.head(torch.cat([pairs.references, peers]))
            poses = torch.cat([reference_pose, peer_pose])
            return self.extra.added_to(checked, embeddings, person.repeat(2), poses)
        return checked

    def _identity(
        self, references: Tensor, peers: Tensor, person: Tensor, classifier: Tensor
    ) -> Tensor:
        """One value a fold. A class loss sees the reference alone, as in equation 3."""
        if isinstance(loss := self.identity_loss, ClassLoss):
            scores = (
                loss.scores(references, classifier[..., : self.padding.shape[-1]].mT).float()
                + self.padding
            )
            return loss.of_folds(scores, person, self._people)
        # Pairs lead, so that one exchange between workers serves every fold.
        pairs = self._gather(torch.stack([peers, references]).float().permute(2, 0, 1, 3))
        faces = pairs.flatten(0, 1).unbind(1), self._gather(person.T).repeat_interleave(2, 0).T
        return torch.stack(list(map(loss.checked, *faces)))


class _Objective(nn.Module):
    """Everything that trains, in every fold. Its inputs and terms have a leading axis of folds."""

    def __init__(
        self,
        folds: Folds,
        settings: SecondStageSettings,
        seed: int,
        gather: Gather,
        people: list[int],
    ) -> None:
        super().__init__()
        heads, losses, extras = [], [], []
        for handover in (fold.handover for fold in folds.training):
            heads.append(build_head(settings, start := Start(handover, seed)))
            sizes = start.embedding_size, len(handover["classifier.weight"])
            losses.append(loss := build_loss(settings.identity_loss(), *sizes))
            if settings.identity_loss() == folds.loss:
                loss.load_state_dict(under("loss.", handover))
            with torch.no_grad():
                width = heads[-1].eval()(torch.zeros(2, start.features)).shape[-1]
            extras.append(ExtraTerms(settings.weighted_terms, width, sizes[1]))
        if isinstance(loss, PairLoss) and settings.batch_size < 2:
            raise InputError("A pair loss compares pairs, so it needs a batch_size of 2 or more.")
        # A user's loss may have been told one fold's number of people.
        plain = settings.loss in settings.LOSSES and extras[0].is_empty
        self.is_stacked = heads[0].stackable and plain
        groups = [(stacked(heads), loss, extras[0], people)] if self.is_stacked else None
        each = groups or zip(heads, losses, extras, ([own] for own in people), strict=True)
        self._groups = [_Group(*group, gather) for group in each]
        self.groups, self._one_fold = nn.ModuleList(self._groups), heads

    def forward(self, *batch: Tensor) -> Terms:
        if self.is_stacked:
            return dict(self._groups[0](*batch))
        folds = [group(*(each[n] for each in batch)) for n, group in enumerate(self._groups)]
        return {
            name: Term(weight, torch.stack([fold[name].value for fold in folds]))
            for name, (weight, _) in folds[0].items()
        }

    def head_of(self, fold: int, device: torch.device) -> nn.Module:
        """As it now is."""
        if self.is_stacked:
            self._one_fold[fold].to(device).eval().load_state_dict(self.weights_of(fold))
        return self._one_fold[fold]

    def weights_of(self, fold: int) -> Weights:
        if self.is_stacked:
            return unstacked(self._groups[0].head, fold)
        return self._groups[fold].head.state_dict()


class HeadTraining(MethodTraining):
    net: _Objective
    settings: SecondStageSettings

    def __init__(
        self,
        folds: Folds,
        settings: SecondStageSettings,
        seed: int,
        worker: Worker,
        last_epoch: int = MOST_EPOCHS,
    ) -> None:
        self._folds, self.settings, self._seed, self._worker = folds, settings, seed, worker
        self._last_epoch, self._dtype = (
            last_epoch,
            training_dtype(settings.precision, worker.device),
        )
        self._batches = PairBatches(folds, settings, seed, worker, torch.float32)
        self.net = _Objective(folds, settings, seed, worker.gather, self._batches.people).to(
            worker.device
        )
        if self.net.is_stacked:
            self._batches = replace(self._batches, dtype=self._dtype)
        self.may_leave_parameters_unused = settings.method not in settings.HEADS

    def run(self) -> History:
        heads = [head for head in self.net.modules() if isinstance(head, ClosedForm)]
        return self._solve(heads) if heads else fit(self, self._worker, self._seed, self.settings)

    @torch.no_grad()
    def _solve(self, heads: Sequence[ClosedForm]) -> History:
        """Every worker solves alike. Its one epoch has a score and no loss."""
        folds, own, random = self._folds, self.settings, np.random.default_rng(self._seed)
        device = self._worker.device
        for head, fold in zip(heads, folds.training, strict=True):
            count = min(len(fold.pairs), _MOST_PAIRS_SOLVED_FOR)
            references, peers, person = fold.pairs.draw(random, 1, count, own.mirror)[:, 0]
            peers = fold.from_afar(peers) if own.distant_peers else peers
            faces = (
                fold.features[rows].to(device).float() / folds.unit for rows in (references, peers)
            )
            head.eval().solve(next(faces), next(faces), torch.from_numpy(person).to(device))
        found = self.validate()
        return [{"epoch": 0}, {"epoch": 1} | ({"score": found} if found else {})]

    def batches(self, epoch: int) -> Iterator[Batch]:
        return self._batches.epoch(epoch)

    def optimiser(self) -> torch.optim.Optimizer:
        own = self.settings
        plain = own.optimiser == "adam" and not (own.weight_decay or own.optimiser_args)
        narrow = (self._worker.device.type, self._dtype) == ("cpu", torch.bfloat16)
        if narrow and plain and self.net.is_stacked and own.max_grad_norm == "none":
            return NarrowAdam(self.net, own.learning_rate)
        return super().optimiser()

    def validate(self) -> Score | None:
        if not (folds := self._folds).validation:
            return None
        heads = [self.net.head_of(n, self._worker.device) for n in range(len(folds.validation))]

        def embed(head: nn.Module, features: Tensor) -> Tensor:
            embeddings: Tensor = head(features / folds.unit)
            return embeddings

        def scored(faces: Sequence[LinedUp], objective: str = RANK1) -> Score:
            embedded = (own.through(partial(embed, h)) for own, h in zip(faces, heads, strict=True))
            return score([own.lineup for own in faces], embedded, objective)

        found = scored(folds.validation, folds.objective)
        if folds.sharp:
            found["sharp_rank1"] = scored(folds.sharp)["rank1"]
        return found

    def finished(self, history: History) -> bool:
        own = self.settings
        return has_converged(history, own.epochs, own.patience) or len(history) > self._last_epoch
