"""The feature stages: run a network that no longer trains over faces, once, and cache the result.

They run in float32, as the exported model does.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from poseface.data.selection import Pixels, Selection
from poseface.errors import DivergedError
from poseface.location import Location
from poseface.models.backbones import build_backbone, to_input
from poseface.models.recogniser import Recogniser
from poseface.models.settings import BackboneSettings
from poseface.stages.artefacts import Features
from poseface.stages.trunk import load_embedding_net
from poseface.stages.worker import Worker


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
) -> None:
    """The output of the backbone as it starts."""
    faces = Selection(tables, people)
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
) -> None:
    """A trained trunk's rich embedding. A frozen backbone's part is `frozen_features`."""
    net = load_embedding_net(embedding, settings).to(worker.device)
    if frozen_features is None:
        size = (settings.input_px,) * 2
        _cache(
            out, worker, Selection(tables, people), size, mirrored, _on_pixels(net.trunk, worker)
        )
    elif worker.rank == 0:
        cached = Features.read(frozen_features)
        views = [net.trunk(view.to(worker.device)) for view in cached.views]
        Features(cached.labels, torch.stack(views)).write(out, part=0)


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
    rows = range(len(faces))[worker.share(len(faces))]
    if not rows:
        return
    batches = []
    for pixels in faces.batches(size, rows):
        views = [pixels, np.ascontiguousarray(pixels[:, :, ::-1])] if mirrored else [pixels]
        batches.append(torch.stack([embed(view) for view in views]))
    features = torch.cat(batches, dim=1)
    if not features.isfinite().all():
        raise DivergedError("the network's features are not finite")
    Features(faces.labels.slice(rows.start, len(rows)), features).write(out, part=worker.rank)
