"""The features stage: runs a model's first part over faces, once, and caches the result.

It runs in float32, as the exported model does.
"""

import numpy as np
import torch
from torch import Tensor

from poseface.data.selection import Faces, Pixels, from_afar, views_of
from poseface.errors import DivergedError
from poseface.location import Location
from poseface.methods.model import Trunk, Untrained
from poseface.models.backbones import to_input
from poseface.models.recogniser import OnnxRecogniser, model_file
from poseface.stages.artefacts import VALUES_AT_ONCE, Features
from poseface.training.worker import Worker


@torch.no_grad()
def cache_features(
    out: Location,
    worker: Worker,
    *,
    faces: Faces,
    part: Untrained | Trunk,
    mirrored: bool,
    probe_px: int | None = None,
) -> None:
    """Of each face as it is, then any of its mirror image and of it downsampled to `probe_px`."""
    settings, selection = part.backbone, faces.open()
    net, threads = part.load().eval().to(worker.device), torch.get_num_threads()
    recogniser = OnnxRecogniser(model_file(settings.backbone), threads) if settings.frozen else None
    size = recogniser.size(settings) if recogniser else (settings.input_px, settings.input_px)

    def embed(pixels: Pixels) -> Tensor:
        if recogniser:
            sides = [recogniser(each, settings) for each in views_of(pixels, settings.symmetric)]
            return torch.from_numpy(np.mean(sides, axis=0))
        features: Tensor = net(to_input(torch.from_numpy(pixels).to(worker.device)))
        return features.cpu()

    share = np.arange(len(selection))[worker.share(len(selection))]
    batches, first, end = [], 0, 0
    for pixels in selection.batches(size, share):
        views = list(map(embed, views_of(pixels, mirrored and not settings.symmetric)))
        views *= 2 if mirrored and settings.symmetric else 1
        views += [embed(from_afar(pixels, probe_px))] if probe_px else []
        batches.append(torch.stack(views))
        if not batches[-1].isfinite().all():
            raise DivergedError("the network's features are not finite")
        end += len(pixels)
        if end == len(share) or len(batches) * batches[0].numel() >= VALUES_AT_ONCE:
            labels = selection.labels.take(share[first:end])
            Features(labels, torch.cat(batches, 1), probe_px).write(out, share[first])
            batches, first = [], end
