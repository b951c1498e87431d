"""The features stages: they run a model's first part over faces, once, and cache the result.

Features that are scored come from float32, as the exported model's do. Those that only train a
second stage come from the precision that the first stage trained in.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from poseface.data.selection import Faces, Pixels, Selection, class_numbers, from_afar, views_of
from poseface.data.table import Rows
from poseface.errors import DivergedError
from poseface.location import Location
from poseface.methods.model import Trunk, Untrained
from poseface.models.backbones import to_input
from poseface.models.on_device import in_full_precision, on_device
from poseface.models.recogniser import OnnxRecogniser, model_file
from poseface.stages.artefacts import VALUES_AT_ONCE, FeatureCache, Features
from poseface.stages.mapped import to_device
from poseface.training.pairs import PERSON, in_any_pair
from poseface.training.precision import autocast
from poseface.training.settings import Precision
from poseface.training.trainees import Trainees
from poseface.training.worker import Worker

_ROWS_AT_ONCE = 1024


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
    selection = faces.open(lists=False)
    rows = np.arange(len(selection))[share := worker.share(len(selection))]
    batches = _of_images(selection, rows, part, worker.device, mirrored, probe_px)
    _write(out, selection.labels.slice(share.start, len(rows)), share.start, batches, probe_px)


@torch.no_grad()
def cache_pairs(
    out: Location,
    worker: Worker,
    *,
    faces: Faces,
    part: Trunk,
    trainees: Trainees,
    validation: Sequence[str],
    probe_px: int | None = None,
    cached: Location | None = None,
) -> None:
    """Of the faces that a second stage can pair, in 16 bits, with each one's class.

    `cached` has the output of a body that did not train, on the same faces.
    """
    selection = faces.open(lists=False)
    training = trainees.rows(selection.labels, validation)
    labels = selection.labels.filter(training)
    labels = labels.append_column(PERSON, [class_numbers(labels)])
    paired = np.flatnonzero(in_any_pair(labels))
    own = paired[share := worker.share(len(paired))]
    rows = np.flatnonzero(training)[own]
    if cached:
        cache, net = FeatureCache(cached), part.load().eval().to(worker.device)
        blocks = (
            rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE)
        )
        views = (cache.read(block).views.to(worker.device) for block in blocks)
        batches: Iterator[Tensor] = (torch.stack([*map(net, each)]).cpu() for each in views)
    else:
        precision = part.settings.precision
        batches = _of_images(selection, rows, part, worker.device, True, probe_px, precision)
    _write(out, labels.take(own), share.start, (each.bfloat16() for each in batches), probe_px)


def _of_images(
    selection: Selection,
    rows: Rows,
    part: Untrained | Trunk,
    device: torch.device,
    mirrored: bool,
    probe_px: int | None,
    precision: Precision = "float32",
) -> Iterator[Tensor]:
    """[views, faces, features] for each batch."""
    settings, (embed, size) = part.backbone, _embedding(part, device, precision)
    for pixels in selection.batches(size, rows):
        views = list(map(embed, views_of(pixels, mirrored and not settings.symmetric)))
        views *= 2 if mirrored and settings.symmetric else 1
        yield torch.stack(views + ([embed(from_afar(pixels, probe_px))] if probe_px else []))


def _embedding(
    part: Untrained | Trunk, device: torch.device, precision: Precision
) -> tuple[Callable[[Pixels], Tensor], tuple[int, int]]:
    """With the height and the width that it takes."""
    if (settings := part.backbone).frozen:
        recogniser = OnnxRecogniser(model_file(settings.backbone), torch.get_num_threads())
        run = on_device(recogniser, settings, device)

        def averaged(pixels: Pixels) -> Tensor:
            return torch.from_numpy(np.mean([*map(run, views_of(pixels, settings.symmetric))], 0))

        return averaged, recogniser.size(settings)
    net = part.load().eval().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def embed(pixels: Pixels) -> Tensor:
        with in_full_precision(), autocast(precision, device):
            features: Tensor = net(to_input(to_device(torch.from_numpy(pixels), device)))
        return features.float().cpu()

    return embed, (settings.input_px, settings.input_px)


def _write(
    out: Location, labels: pa.Table, first_row: int, batches: Iterable[Tensor], probe_px: int | None
) -> None:
    waiting, start, end = [], 0, 0
    for batch in batches:
        if not batch.isfinite().all():
            raise DivergedError("the network's features are not finite")
        waiting.append(batch)
        end += batch.shape[1]
        if end == len(labels) or len(waiting) * waiting[0].numel() >= VALUES_AT_ONCE:
            own = labels.slice(start, end - start).combine_chunks()
            Features(own, torch.cat(waiting, 1), probe_px).write(out, first_row + start)
            waiting, start = [], end
