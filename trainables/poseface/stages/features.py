"""The feature stages: run a network that no longer trains over faces, once, and cache the result.

They run in float32, as the exported model does.
"""

from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from poseface.data.selection import Pixels, Runs, Selection, views_of
from poseface.errors import DivergedError
from poseface.location import Location
from poseface.models.backbones import build_backbone, to_input
from poseface.models.recogniser import Recogniser
from poseface.models.settings import BackboneSettings
from poseface.stages.artefacts import Features
from poseface.stages.trunk import load_embedding_net
from poseface.stages.worker import Worker

_FACES_A_FILE = 16384


@torch.no_grad()
def backbone_features(
    out: Location,
    worker: Worker,
    *,
    tables: Sequence[Location],
    people: Sequence[str],
    mirrored: bool,
    settings: BackboneSettings,
    seed: int,
    barred: Sequence[Runs] = (),
) -> None:
    """The output of the backbone as it starts."""
    faces = Selection(tables, people, barred)
    if settings.frozen:
        model = Recogniser(Location.of(settings.backbone), threads=torch.get_num_threads())
        _cache(out, worker, faces, model.size, mirrored, lambda p: torch.from_numpy(model(p)))
    else:
        net = build_backbone(settings, seed).eval().to(worker.device)
        _cache(out, worker, faces, (settings.input_px,) * 2, mirrored, _on_pixels(net, worker))


@torch.no_grad()
def rich_features(
    out: Location,
    worker: Worker,
    *,
    tables: Sequence[Location],
    people: Sequence[str],
    mirrored: bool,
    settings: BackboneSettings,
    embedding: Location,
    frozen_features: Location | None = None,
    barred: Sequence[Runs] = (),
) -> None:
    """A trained trunk's rich embedding. A frozen backbone's part is `frozen_features`."""
    net = load_embedding_net(embedding, settings).to(worker.device)
    if frozen_features is None:
        faces, size = Selection(tables, people, barred), (settings.input_px,) * 2
        _cache(out, worker, faces, size, mirrored, _on_pixels(net.trunk, worker))
        return
    for first_row, cached in islice(
        Features.parts(frozen_features), worker.rank, None, worker.world_size
    ):
        views = [net.trunk(view.to(worker.device)) for view in cached.views]
        Features(cached.labels, torch.stack(views)).write(out, first_row)


def _on_pixels(net: Callable[[Tensor], Tensor], worker: Worker) -> Callable[[Pixels], Tensor]:
    return lambda pixels: net(to_input(torch.from_numpy(pixels).to(worker.device))).cpu()


def _cache(
    out: Location,
    worker: Worker,
    faces: Selection,
    size: tuple[int, int],
    mirrored: bool,
    embed: Callable[[Pixels], Tensor],
) -> None:
    share = np.arange(len(faces))[worker.share(len(faces))]
    for start in range(0, len(share), _FACES_A_FILE):
        rows = share[start : start + _FACES_A_FILE]
        batches = [
            torch.stack([embed(view) for view in views_of(pixels, mirrored)])
            for pixels in faces.batches(size, rows)
        ]
        features = torch.cat(batches, dim=1)
        if not features.isfinite().all():
            raise DivergedError("the network's features are not finite")
        Features(faces.labels.slice(rows[0], len(rows)), features).write(out, rows[0])
