"""What the embedding stage trains on: images, or a frozen backbone's features of them."""

import torch
from torch import Tensor, nn

from poseface.data.selection import Selection
from poseface.data.table import Rows
from poseface.location import Location
from poseface.models.backbones import build_backbone, feature_count, to_input
from poseface.stages.artefacts import Features
from poseface.stages.augmentation import move_pixels
from poseface.stages.settings import EmbeddingSettings


class Photos:
    """The images of these rows, for a backbone that trains."""

    def __init__(
        self, faces: Selection, rows: Rows, settings: EmbeddingSettings, device: torch.device
    ) -> None:
        self._pixels = torch.from_numpy(faces.pixels((settings.input_px,) * 2, rows))
        self._settings, self._device = settings, device
        self.max_shift_px = round(settings.shift * settings.input_px)
        if device.type == "cuda" and self._pixels.nbytes < torch.cuda.mem_get_info()[0] / 4:
            self._pixels = self._pixels.to(device)
        self._rows = torch.as_tensor(rows, device=device)

    def backbone(self, seed: int) -> tuple[nn.Module, int]:
        backbone = build_backbone(self._settings, seed)
        return backbone, feature_count(backbone, self._settings)

    def take(self, rows: Tensor, mirror: Tensor, shift_px: Tensor) -> Tensor:
        places = torch.searchsorted(self._rows, rows).to(self._pixels.device)
        return to_input(move_pixels(self._pixels[places].to(self._device), mirror, shift_px))


class Cached:
    """A frozen backbone's features of these rows."""

    max_shift_px = 0

    def __init__(self, features: Location, rows: Rows, device: torch.device) -> None:
        self._views = Features.read(features, rows).views.to(device)
        self._rows = torch.as_tensor(rows, device=device)

    def backbone(self, seed: int) -> tuple[nn.Module, int]:
        torch.manual_seed(seed)
        return nn.Identity(), self._views.shape[2]

    def take(self, rows: Tensor, mirror: Tensor, shift_px: Tensor) -> Tensor:
        return self._views[mirror.long(), torch.searchsorted(self._rows, rows)]
