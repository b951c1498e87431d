"""The stages that run and export a pose study's recogniser, as it starts or once fine-tuned.

Their features have each face as it is, then mirrored, then from afar if `probe_px` is given.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from poseface.data.selection import Runs, Selection, is_among, is_of_another
from poseface.location import Location
from poseface.models.finetuning import FineTuningNet, cut
from poseface.models.settings import BackboneSettings
from poseface.stages.artefacts import FeatureCache, read_weights
from poseface.stages.export import write_model
from poseface.stages.features import cache_features, cache_outputs
from poseface.stages.worker import Worker


@torch.no_grad()
def recogniser_features(
    out: Location,
    worker: Worker,
    *,
    tables: Sequence[Location],
    people: Sequence[str],
    settings: BackboneSettings,
    seed: int,
    probe_px: int | None,
    body_only: bool = False,
    finetuned: Location | None = None,
    body_features: Location | None = None,
    barred: Sequence[Runs] = (),
) -> None:
    """The body is not run if `body_features` has its output for these people."""
    body, last = (part.eval().to(worker.device) for part in _parts(settings, seed, finetuned))
    if body_features is None:
        net = body if body_only else nn.Sequential(body, last)
        cache_features(
            out, worker, Selection(tables, people, barred), settings, net, True, probe_px
        )
        return
    cache = FeatureCache(body_features)
    wanted = is_among(cache.labels, people) | (len(tables) > 1 and is_of_another(cache.labels))
    cache_outputs(out, worker, cache, np.flatnonzero(wanted), last)


@torch.no_grad()
def export_recogniser(
    out: Location,
    worker: Worker,
    *,
    settings: BackboneSettings,
    seed: int,
    finetuned: Location | None = None,
    reconstruction: Location | None = None,
) -> None:
    if worker.rank != 0:
        return
    body, last = _parts(settings, seed, finetuned)
    layers = [layer.state_dict() for layer in last if settings.frozen]
    layers += [read_weights(reconstruction)] if reconstruction else []
    write_model(out, settings, nn.Sequential(body, last), layers)


def _parts(
    settings: BackboneSettings, seed: int, finetuned: Location | None
) -> tuple[nn.Module, nn.Sequential]:
    body, last = cut(settings, seed)
    if finetuned is None:
        return body, last
    weights = read_weights(finetuned)
    net = FineTuningNet(body, last, weights["last.0.weight"].shape[1], len(weights["centres"]))
    # Where only the last layer trained, the body is not among the weights.
    net.load_state_dict(net.state_dict() | weights)
    return net.body, net.last
