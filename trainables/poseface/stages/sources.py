"""What a stage trains on: images, or a frozen network's features of them."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from poseface.data.selection import Selection, from_afar
from poseface.data.table import Rows
from poseface.models.backbones import to_input
from poseface.stages.artefacts import FeatureCache, require_distant
from poseface.stages.mapped import FeatureRows, fits, to_device
from poseface.training.augmentation import move_pixels

_SHARE_OF_A_GPU = 1 / 4


class Photos:
    """The images of these rows, for a backbone that trains."""

    def __init__(self, faces: Selection, rows: Rows, side_px: int, device: torch.device) -> None:
        self._pixels, self._device = torch.from_numpy(faces.pixels((side_px,) * 2, rows)), device
        if fits(self._pixels.nbytes, device, _SHARE_OF_A_GPU):
            self._pixels = self._pixels.to(device)
        self._rows, self.is_cpu = rows, self._pixels.is_cpu

    def fetch(self, rows: Rows, mirror: NDArray[np.bool_] | bool) -> Tensor:
        """From wherever they lie, for `moved`."""
        return self._pixels[np.searchsorted(self._rows, rows)]

    def moved(self, fetched: Tensor, mirror: Tensor, shift_px: Tensor) -> Tensor:
        return to_input(move_pixels(to_device(fetched, self._device), mirror, shift_px))

    def unmoved(self, rows: Rows, side_px: int | None) -> Tensor:
        """As they are, or downsampled to this side."""
        pixels = self.fetch(rows, False)
        pixels = torch.from_numpy(from_afar(pixels.cpu().numpy(), side_px)) if side_px else pixels
        return to_input(to_device(pixels, self._device))


class Cached:
    """Features, which cannot be shifted."""

    def __init__(self, cache: FeatureCache, device: torch.device) -> None:
        self._cache, self._features, self._device = cache, FeatureRows(cache, device), device
        self.is_cpu = self._features.is_cpu

    def fetch(self, rows: Rows, mirror: NDArray[np.bool_] | bool) -> Tensor:
        return self._features[rows + mirror * len(self._cache.labels)]

    def moved(self, fetched: Tensor, mirror: Tensor, shift_px: Tensor) -> Tensor:
        return to_device(fetched, self._device)

    def unmoved(self, rows: Rows, side_px: int | None) -> Tensor:
        require_distant(self._cache.distant_px, side_px)
        view = self._cache.views - 1 if side_px else 0
        return to_device(self._features[rows + view * len(self._cache.labels)], self._device)
