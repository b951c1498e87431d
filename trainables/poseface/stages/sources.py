"""What a stage trains on: images, or a frozen network's features of them."""

import numpy as np
import torch
from torch import Tensor

from poseface.data.selection import Selection, from_afar
from poseface.data.table import Rows
from poseface.models.backbones import to_input
from poseface.stages.artefacts import FeatureCache, require_distant
from poseface.training.augmentation import move_pixels

_MOST_VALUES_HELD = 2**28


class Photos:
    """The images of these rows, for a backbone that trains."""

    def __init__(self, faces: Selection, rows: Rows, side_px: int, device: torch.device) -> None:
        self._pixels, self._device = torch.from_numpy(faces.pixels((side_px,) * 2, rows)), device
        if device.type == "cuda" and self._pixels.nbytes < torch.cuda.mem_get_info()[0] / 4:
            self._pixels = self._pixels.to(device)
        self._rows = torch.as_tensor(rows, device=device)

    def take(self, rows: Tensor, mirror: Tensor, shift_px: Tensor) -> Tensor:
        return to_input(move_pixels(self._of(rows).to(self._device), mirror, shift_px))

    def unmoved(self, rows: Tensor, side_px: int | None) -> Tensor:
        """As they are, or downsampled to this side."""
        pixels = self._of(rows)
        pixels = torch.from_numpy(from_afar(pixels.cpu().numpy(), side_px)) if side_px else pixels
        return to_input(pixels.to(self._device))

    def _of(self, rows: Tensor) -> Tensor:
        return self._pixels[torch.searchsorted(self._rows, rows).to(self._pixels.device)]


class Cached:
    """The features of these rows, which cannot be shifted. Over a gigabyte, they stay on disk."""

    def __init__(self, cache: FeatureCache, rows: Rows, device: torch.device) -> None:
        self._cache, self._rows = cache, torch.as_tensor(rows, device=device)
        fits = cache.views * len(rows) * cache.width <= _MOST_VALUES_HELD
        self._views = cache.read(rows).views.to(device) if fits else None

    def take(self, rows: Tensor, mirror: Tensor, shift_px: Tensor) -> Tensor:
        return self._of(rows, mirror.long())

    def unmoved(self, rows: Tensor, side_px: int | None) -> Tensor:
        require_distant(self._cache.distant_px, side_px)
        return self._of(rows, torch.full_like(rows, self._cache.views - 1 if side_px else 0))

    def _of(self, rows: Tensor, views: Tensor) -> Tensor:
        if self._views is not None:
            return self._views[views, torch.searchsorted(self._rows, rows)]
        batch = np.empty((len(rows), 1, self._cache.width), np.float32)
        for row, view, place in zip(rows.cpu().numpy(), views.tolist(), batch, strict=True):
            self._cache.copy(view, row[None], place)
        return torch.from_numpy(batch[:, 0]).to(rows.device)
