"""Runs a recogniser's file on a GPU. This module loads torch only where there is one."""

import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from poseface.data.selection import Pixels
from poseface.errors import UntrainableError
from poseface.models.convention import Convention
from poseface.models.recogniser import Floats, OnnxRecogniser, Recogniser
from poseface.models.settings import BackboneSettings

if TYPE_CHECKING:
    import torch


def own_gpu() -> "torch.device | None":
    """The one that this process may use."""
    if not shutil.which("nvidia-smi"):
        return None
    import torch

    return torch.device("cuda", torch.cuda.current_device()) if torch.cuda.is_available() else None


@contextmanager
def in_full_precision() -> Iterator[None]:
    """By default cuDNN multiplies float32 as TF32, which has only three digits."""
    import torch

    before, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
    try:
        yield
    finally:
        torch.backends.cudnn.allow_tf32 = before


def on_device(
    recogniser: Recogniser, stated: Convention, device: "torch.device | None"
) -> Callable[[Pixels], Floats]:
    """Torch runs it on a GPU, so that no second build of ONNX Runtime is needed."""
    if device is None or device.type != "cuda":
        return partial(recogniser, stated=stated)
    import torch

    from poseface.models.backbones import build_backbone, to_input

    convention = dict(stated.over(recogniser.conventions[0]).part(Convention))
    side_px, file = recogniser.size(stated)[0], str(recogniser.file)
    settings = BackboneSettings(backbone=file, image_size=side_px, trainable=True, **convention)
    try:
        net = build_backbone(settings, seed=0).eval().to(device)
    except UntrainableError as error:
        fallback = OnnxRecogniser(recogniser.file, gpu=device.index or 0)
        if not fallback.is_on_a_gpu:
            logging.getLogger(__name__).warning(
                "%s So it runs on the CPU, unless onnxruntime-gpu is installed.", error
            )
        return partial(fallback, stated=stated)

    @torch.no_grad()
    def embed(pixels: Pixels) -> Floats:
        with in_full_precision():
            found: Floats = net(to_input(torch.from_numpy(pixels).to(device))).cpu().numpy()
        return recogniser.checked(found)

    return embed
