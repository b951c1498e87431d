"""The first stage: trains a `Network` on single faces, as images or as a frozen body's features."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from inspect import isfunction
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import interpolate, normalize

from poseface import plugins
from poseface.data.selection import VIEW, Faces, class_numbers, is_among, is_view
from poseface.errors import InputError
from poseface.evaluation.lineup import Scoring
from poseface.evaluation.scores import Score, score
from poseface.location import Location
from poseface.methods.model import HANDOVER, SHAPE, Embedded
from poseface.methods.network import Backbone, Network, Targets
from poseface.methods.settings import NONE, FirstStageSettings
from poseface.models.backbones import build_backbone, feature_count
from poseface.models.identity import IdentityLoss, build_loss
from poseface.models.settings import BackboneSettings
from poseface.models.weights import read_weights, write_weights
from poseface.stages.artefacts import FeatureCache, read_features
from poseface.stages.mapped import prefetched, to_device
from poseface.stages.sources import Cached, Photos
from poseface.training.augmentation import (
    LANDMARKS,
    POSE,
    geometry_of,
    move_geometry,
    normalisation,
)
from poseface.training.loop import Batch, MethodTraining, fit, on_device
from poseface.training.precision import autocast
from poseface.training.sampling import Sampler, Views
from poseface.training.terms import ExtraTerms, Gather, Terms
from poseface.training.trainees import Trainees
from poseface.training.worker import History, Worker

_ROWS_TO_NORMALISE_BY = 2**15
_BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.SyncBatchNorm)


def train_network(
    out: Location,
    worker: Worker,
    *,
    faces: Faces,
    trainees: Trainees,
    validation: Sequence[str],
    backbone: BackboneSettings,
    settings: FirstStageSettings,
    seed: int,
    scoring: Scoring | None = None,
    cached: Location | None = None,
    start: Location | None = None,
    view_share: float = 0,
    originals: Embedded | None = None,
) -> History:
    """Train on the faces of all but `validation`, who with a `scoring` draw the validation curve.

    A body that does not train is not run here: `cached` holds its output for the same faces.
    `start` is an earlier first stage, whose weights are fine-tuned under a new classifier.
    In `view_share` of each batch, one of the person's synthetic views takes a photo's place.
    `originals` is the backbone as it starts, on the same faces, for a method that needs centres.
    """
    training = NetworkTraining(
        faces,
        trainees,
        validation,
        backbone,
        settings,
        seed,
        worker,
        scoring,
        cached,
        view_share,
        originals,
    )
    network, loss = training.net.network, training.net.identity_loss
    if start:
        of_people = ("classifier.", "centres")
        own = {k: v for k, v in network.state_dict().items() if k.startswith(of_people)}
        network.load_state_dict(read_weights(start) | own)
    history = fit(training, worker, seed, settings)
    if worker.rank == 0:
        write_weights(network.state_dict(), out)
        write_weights({**network.handover(), **loss.state_dict(prefix="loss.")}, out, HANDOVER)
        (out / SHAPE).write_json(training.shape | {"loss": settings.identity_loss().model_dump()})
    return history


class _Objective(nn.Module):
    """Everything that trains: the network, and any parameters of its loss and of extra terms."""

    def __init__(
        self, network: Network, identity_loss: IdentityLoss, extra: ExtraTerms, gather: Gather
    ) -> None:
        super().__init__()
        self.network, self.identity_loss, self.extra = network, identity_loss, extra
        self._gather = gather

    def forward(
        self, inputs: Tensor, person: Tensor, geometry: Tensor, pose_deg: Tensor, *prepared: Tensor
    ) -> Terms:
        embeddings = self.network.embed(features := self.network(inputs))
        pose, landmarks = geometry.split([POSE, LANDMARKS], 1)
        targets = Targets(person, pose, landmarks, self.identity_loss, self._gather, prepared)
        own = self.network.loss(features, embeddings, targets)
        return self.extra.added_to(own, embeddings, person, pose_deg)


class NetworkTraining(MethodTraining):
    net: _Objective
    settings: FirstStageSettings
    may_be_promoted = True

    def __init__(
        self,
        faces: Faces,
        trainees: Trainees,
        validation: Sequence[str],
        backbone: BackboneSettings,
        settings: FirstStageSettings,
        seed: int,
        worker: Worker,
        scoring: Scoring | None = None,
        cached: Location | None = None,
        view_share: float = 0,
        originals: Embedded | None = None,
    ) -> None:
        self.settings, self._seed, self._worker = settings, seed, worker
        self._side_px, self._shift = backbone.input_px, 0 if cached else settings.shift
        everyone = (selection := faces.open(lists=False)).labels
        chosen = trainees.rows(everyone, validation) & (~is_view(everyone) | bool(view_share))
        once, twice = np.flatnonzero(chosen), np.flatnonzero(chosen & trainees.mirrored(everyone))
        kept = [name for name in ("identity", VIEW) if name in everyone.column_names]
        labels = everyone.select(kept).take(rows := np.concatenate([once, twice]))
        if (people := len(labels["identity"].unique())) < 2:
            raise InputError(f"Fewer than two training people have a face at {trainees.poses}.")

        cache = FeatureCache(cached) if cached else None
        module = build_backbone(backbone, seed, "last" if cache else "whole").eval()
        with torch.no_grad():
            last = cache and module(torch.zeros(1, cache.width)).shape[1]
        features = last or feature_count(module, backbone)
        self._present_px = self._side_px
        self._scale_at = (lambda epoch: 1) if cache else settings.scale_at
        if (early_px := self._side_at(1)) < self._side_px:
            _require_any_size(module, backbone, early_px, features)
        self.shape = {"features": features, "people": people}
        classes, photos = class_numbers(labels), len(labels) - int(is_view(labels).sum())
        centres = _centres(originals, rows[:photos], classes[:photos]) if originals else None
        network = plugins.load(settings.NETWORK)(
            Backbone(module, features, backbone, centres), people, settings, seed
        )
        sizes = network.handover()["classifier.weight"].shape[1], people
        loss, extra = (
            build_loss(settings.identity_loss(), *sizes),
            ExtraTerms(settings.weighted_terms, *sizes),
        )
        self.net = on_device(_Objective(network, loss, extra, worker.gather), worker)
        self._augment = _augmentation(settings, worker.device) if not cached else None

        self._sampler = Sampler(
            classes[:photos], settings.batch_size, loss.faces_a_person, seed, worker
        )
        self._views = Views(classes, photos, view_share)
        self._scoring = scoring if validation else None
        needed = [rows[self._views.with_those_of(self._sampler.needed())]]
        if self._scoring and worker.rank == 0:
            self._lineup = self._scoring.line_up(everyone, is_among(everyone, validation))
            needed += [self._lineup.gallery, self._lineup.probes]
        held = np.unique(np.concatenate(needed))
        self._source: Cached | Photos = (
            Cached(cache, worker.device)
            if cache
            else Photos(selection, held, self._side_px, worker.device)
        )

        self._rows, self._classes = rows, classes
        self._is_mirrored = np.arange(len(rows)) >= len(once)
        self._own_rows = np.unique(needed[0])
        self._geometry = geometry_of(selection.with_lists(self._own_rows))
        sample = geometry_of(selection.with_lists(rows[:: 1 + len(rows) // _ROWS_TO_NORMALISE_BY]))
        moves = self._draw_moves(np.random.default_rng(seed), (len(sample),))
        mirror, shift_px = map(torch.from_numpy, moves)
        scales = normalisation(sample, move_geometry(sample, mirror, shift_px / self._side_px))
        self._mean, self._deviation = (each.to(worker.device) for each in scales)

    def batches(self, epoch: int) -> Iterator[Batch]:
        random, device = np.random.default_rng([self._seed, epoch]), self._worker.device
        self._present_px = self._side_at(epoch)
        order = self._views.mixed_into(self._sampler.epoch(random), random)
        order = order[: self.settings.most_steps]
        drawn, share = (order, *self._draw_moves(random, order.shape)), self._sampler.share
        steps = zip(*(part[:, share] for part in drawn), strict=True)
        on_host = device.type == "cuda" and self._source.is_cpu
        for fetched, labels in prefetched(self._fetch, steps, on_host):
            person, geometry, mirror, shift_px = (to_device(each, device) for each in labels)
            geometry = move_geometry(geometry, mirror, shift_px / self._side_px)
            inputs = self._source.moved(fetched, mirror, shift_px)
            inputs = self._augment(inputs) if self._augment else inputs
            inputs = self._resized(inputs)
            with torch.no_grad(), autocast(self.settings.precision, device):
                inputs, prepared = self.net.network.prepare(inputs)
            targets = person, (geometry - self._mean) / self._deviation
            fraction = len(person) / self._sampler.batch_size
            yield Batch((inputs, *targets, geometry[:, :3], *prepared), fraction, len(order))

    def _side_at(self, epoch: int) -> int:
        return round(self._side_px * self._scale_at(epoch))

    def _resized(self, inputs: Tensor) -> Tensor:
        """For validation too: at another size, a good network would score like a poor one."""
        if self._present_px == self._side_px:
            return inputs
        resized: Tensor = interpolate(inputs, self._present_px, mode="bilinear", antialias=True)
        return resized

    def _fetch(self, step: Sequence[NDArray[Any]]) -> tuple[Tensor, Sequence[Tensor]]:
        faces, flip, shift_px = step
        rows, mirror = self._rows[faces], flip ^ self._is_mirrored[faces]
        geometry = self._geometry.numpy()[np.searchsorted(self._own_rows, rows)]
        labels = self._classes[faces], geometry, mirror, shift_px
        return self._source.fetch(rows, mirror), [*map(torch.from_numpy, labels)]

    def set_training_mode(self) -> None:
        self.net.train()
        if self.settings.freeze_batch_norm or not self.settings.trains_the_body:
            for module in self.net.network.modules():
                if isinstance(module, _BATCH_NORMS):
                    module.eval()

    def validate(self) -> Score | None:
        if not (scoring := self._scoring):
            return None
        network, embeddings = self.net.network, []
        for rows, side_px in (
            (self._lineup.gallery, None),
            (self._lineup.probes, scoring.probe_px),
        ):
            for batch in np.array_split(rows, -(-len(rows) // self.settings.batch_size)):
                inputs = self._resized(self._source.unmoved(batch, side_px))
                with autocast(self.settings.precision, self._worker.device):
                    embeddings.append(network.embed(network(inputs)))
        return score([self._lineup.compacted()], [torch.cat(embeddings)], scoring.objective)

    def _draw_moves(
        self, random: np.random.Generator, shape: Sequence[int]
    ) -> tuple[NDArray[np.bool_], NDArray[np.int64]]:
        limit = round(self._shift * self._side_px)
        mirror = (random.random(shape) < 0.5) & self.settings.mirrors_at_random
        shift_px = random.integers(-limit, limit, (*shape, 2), endpoint=True)
        return mirror, shift_px


def _require_any_size(
    module: nn.Module, backbone: BackboneSettings, side_px: int, features: int
) -> None:
    with suppress(InputError):
        if feature_count(module, backbone.model_copy(update={"image_size": side_px})) == features:
            return
    raise InputError(
        f"{backbone.backbone} takes {backbone.input_px} px images but not {side_px} px ones. "
        "Set embedding.early_scale=1."
    )


def _centres(model: Embedded, rows: NDArray[np.intp], classes: NDArray[np.int64]) -> Tensor:
    own = normalize(read_features(model).views[0, rows])
    sums = own.new_zeros(int(classes.max()) + 1, own.shape[1])
    return normalize(sums.index_add_(0, torch.as_tensor(classes), own))


def _augmentation(
    settings: FirstStageSettings, device: torch.device
) -> Callable[[Tensor], Tensor] | None:
    if (name := settings.augmentation) == NONE:
        return None
    code, given = plugins.load(name), settings.augmentation_args
    if isfunction(code):
        plugins.checked_keywords(name, given, 1)
    own = plugins.call(name, given) if isinstance(code, type) else partial(code, **given)
    own = own.to(device) if isinstance(own, nn.Module) else own

    def augment(images: Tensor) -> Tensor:
        changed = own(images)
        if not isinstance(changed, Tensor) or changed.shape != images.shape:
            raise InputError(
                f"The augmentation {name}{plugins.where(code)} must give images of the shape that "
                f"it gets, {list(images.shape)}."
            )
        return changed

    return augment
