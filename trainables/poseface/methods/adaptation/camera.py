"""Makes training photos more varied, and then makes them look like a distant camera's."""

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from poseface.data.face import Image
from poseface.data.images import resize
from poseface.methods.adaptation import Camera

_WARP = 0.05
"""The standard deviation of a control point's move, in half sides."""
_CONTROL_POINTS = 5


def varied(images: Tensor, chosen: Tensor) -> Tensor:
    """The chosen images become other faces in other light. Images are in [-1, 1]."""
    if not len(own := images[chosen]):
        return images

    def normal(*shape: int) -> Tensor:
        return torch.randn(len(own), *shape, device=own.device)

    # The nearest image has most nearly the same pose, so that the blend is a face too.
    small = functional.adaptive_avg_pool2d(images, 8).flatten(1)
    distances = torch.cdist(small, small).fill_diagonal_(torch.inf)
    other = images[distances.argmin(1)[chosen]]
    own = own.lerp(other, torch.rand(len(own), 1, 1, 1, device=own.device) / 2)

    moves = normal(2, _CONTROL_POINTS, _CONTROL_POINTS) * _WARP
    moves = functional.interpolate(moves, own.shape[2:], mode="bicubic").permute(0, 2, 3, 1)
    still = functional.affine_grid(torch.eye(2, 3).to(own)[None], [1, *own.shape[1:]], False)
    own = functional.grid_sample(own, still + moves, padding_mode="border", align_corners=False)

    light = functional.interpolate(normal(1, 2, 2) * 0.25, own.shape[2:], mode="bilinear")
    own = ((own + 1) / 2).clamp(min=1e-4) ** (normal(1, 1, 1) * 0.25).exp()
    own = own * (light + normal(3, 1, 1) * 0.08 - 0.1).exp()
    own = own.lerp(own.mean(1, keepdim=True), (normal(1, 1, 1) * 0.4).clamp(max=1))
    # A studio's plain background is no guide to anyone else's.
    edge = ((still.abs() * still.new_tensor([1, 0.85])).square().sum(-1) - 0.7).clamp(0, 0.4) * 2.5
    clutter = functional.interpolate(
        torch.rand_like(own[..., :6, :6]), own.shape[2:], mode="bicubic"
    )
    own = own.lerp(
        clutter * torch.rand_like(own[:, :1, :1, :1]), edge * torch.rand_like(own[:, :1, :1, :1])
    )
    return images.index_put((chosen,), own.clamp(0, 1) * 2 - 1)


def degraded(images: Tensor, camera: Camera, random: Generator) -> Tensor:
    pixels = ((images + 1) * 127.5).round().byte().permute(0, 2, 3, 1).cpu().numpy()
    seen = [
        each if random.random() < camera.sharp_share else _from_afar(each, camera, random)
        for each in pixels
    ]
    return torch.from_numpy(np.stack(seen)).to(images.device).permute(0, 3, 1, 2) / 127.5 - 1


def _from_afar(image: Image, camera: Camera, random: Generator) -> Image:
    side, sides = len(image), np.log([float(camera.smallest_px), float(camera.largest_px)])
    small_px = min(round(np.exp(random.uniform(*sorted(sides)))), side)
    turn, zoom, *moves = random.uniform(-1, 1, 4) * camera.misalignment * random.random()
    matrix = cv2.getRotationMatrix2D((side / 2, side / 2), np.degrees(turn), 1 + zoom)
    matrix[:, 2] += np.multiply(moves, side)
    seen = cv2.warpAffine(image, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE)
    if random.random() >= camera.cheap_share:
        return resize(resize(np.uint8(seen), small_px, small_px), side, side)  # type: ignore[arg-type]
    if blur_px := random.uniform(0, camera.blur_px) * side / small_px:
        seen = cv2.GaussianBlur(seen, (0, 0), blur_px)
    small = resize(np.asarray(seen, np.uint8), small_px, small_px)
    noise = random.normal(0, random.uniform(0, camera.noise), small.shape)
    small = (small + noise).round().clip(0, 255).astype(np.uint8)
    if (quality := int(random.integers(camera.worst_jpeg, 101))) < 100:
        file = cv2.imencode(".jpg", small[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
        small = np.asarray(cv2.imdecode(file, cv2.IMREAD_COLOR_RGB), np.uint8)
    kernel = cv2.INTER_CUBIC if random.random() < 0.5 else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(small, (side, side), interpolation=kernel), np.uint8)
