"""The feature stages: run a network that no longer trains over faces, once, and cache the result.

They run in float32, as the exported model does.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from poseface.data.selection import Pixels, Runs, Selection, from_afar, views_of
from poseface.data.table import Rows
from poseface.errors import DivergedError
from poseface.location import Location
from poseface.models.backbones import build_backbone, to_input
from poseface.models.recogniser import OnnxRecogniser, model_file
from poseface.models.settings import BackboneSettings
from poseface.stages.artefacts import FeatureCache, Features, require_distant
from poseface.stages.trunk import load_embedding_net
from poseface.stages.worker import Worker

_VALUES_A_FILE = 2**24


@torch.no_grad()
def backbone_features(
    out: Location,
    worker: Worker,
    *,
    tables: Sequence[Location],
    people: Sequence[str] | None,
    mirrored: bool,
    settings: BackboneSettings,
    seed: int,
    barred: Sequence[Runs] = (),
    probe_px: int | None = None,
    views: Location | None = None,
) -> None:
    """The output of the backbone as it starts. `probe_px` adds each face as seen from afar."""
    net = build_backbone(settings, seed).eval()
    faces = Selection(tables, people, barred, views)
    cache_features(out, worker, faces, settings, net.to(worker.device), mirrored, probe_px)


@torch.no_grad()
def rich_features(
    out: Location,
    worker: Worker,
    *,
    tables: Sequence[Location],
    people: Sequence[str] | None,
    mirrored: bool,
    settings: BackboneSettings,
    embedding: Location,
    frozen_features: Location | None = None,
    barred: Sequence[Runs] = (),
    probe_px: int | None = None,
    views: Location | None = None,
) -> None:
    """A trained trunk's rich embedding. A frozen backbone's part is `frozen_features`."""
    net = load_embedding_net(embedding, settings).to(worker.device)
    if frozen_features is None:
        faces = Selection(tables, people, barred, views)
        cache_features(out, worker, faces, settings, net.trunk, mirrored, probe_px)
    else:
        cache = FeatureCache(frozen_features)
        require_distant(cache.distant_px, probe_px)
        cache_outputs(out, worker, cache, np.arange(len(cache.labels)), net.trunk)


def cache_features(
    out: Location,
    worker: Worker,
    faces: Selection,
    settings: BackboneSettings,
    net: Callable[[Tensor], Tensor],
    mirrored: bool,
    distant_px: int | None = None,
) -> None:
    """`net` takes the images, or else the output of the ONNX recogniser that `settings` name."""
    threads = torch.get_num_threads()
    recogniser = OnnxRecogniser(model_file(settings.backbone), threads) if settings.frozen else None
    size = recogniser.size(settings) if recogniser else (settings.input_px, settings.input_px)

    def embed(pixels: Pixels) -> Tensor:
        if recogniser:
            return net(torch.from_numpy(recogniser(pixels, settings)).to(worker.device)).cpu()
        return net(to_input(torch.from_numpy(pixels).to(worker.device))).cpu()

    share = np.arange(len(faces))[worker.share(len(faces))]
    batches, first, end = [], 0, 0
    for pixels in faces.batches(size, share):
        views = list(map(embed, views_of(pixels, mirrored and not settings.symmetric)))
        views *= 2 if mirrored and settings.symmetric else 1
        views += [embed(from_afar(pixels, distant_px))] if distant_px else []
        batches.append(torch.stack(views))
        end += len(pixels)
        if end == len(share) or len(batches) * batches[0].numel() >= _VALUES_A_FILE:
            labels = faces.labels.take(share[first:end])
            _write(out, share[first], Features(labels, torch.cat(batches, 1), distant_px))
            batches, first = [], end


def cache_outputs(
    out: Location, worker: Worker, cache: FeatureCache, rows: Rows, net: Callable[[Tensor], Tensor]
) -> None:
    """Of a network that takes cached features."""
    step = max(1, _VALUES_A_FILE // (cache.views * cache.width))
    for start in range(worker.rank * step, len(rows), worker.world_size * step):
        cached = cache.read(rows[start : start + step])
        views = torch.stack([net(view.to(worker.device)) for view in cached.views])
        _write(out, start, Features(cached.labels, views, cached.distant_px))


def _write(out: Location, first_row: int, features: Features) -> None:
    if not features.views.isfinite().all():
        raise DivergedError("the network's features are not finite")
    features.write(out, first_row)
