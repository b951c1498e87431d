"""ArcFace's loss (Deng et al., CVPR 2019), in float32."""

from math import cos, sin

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

_LEAST_SINE_SQUARED = 1e-7
"""The sine's gradient is infinite at zero."""


def class_cosines(embeddings: Tensor, centres: Tensor) -> Tensor:
    """[..., batch, features] and [..., people, features] to [..., batch, people]."""
    with torch.autocast(embeddings.device.type, enabled=False):
        return normalize(embeddings.float(), dim=-1) @ normalize(centres, dim=-1).mT


def arcface_loss(
    cosines: Tensor, person: Tensor, scale: float, margin_rad: float, focus: float = 0
) -> Tensor:
    """The mean over the batch. `focus` is focal loss's exponent: it plays easy faces down."""
    own = cosines.gather(1, person[:, None])
    sine = (1 - own * own).clamp(min=_LEAST_SINE_SQUARED).sqrt()
    # Past π the cosine would rise again, so from there the margin is a fixed amount.
    widened = torch.where(
        own >= -cos(margin_rad),
        own * cos(margin_rad) - sine * sin(margin_rad),
        own - margin_rad * sin(margin_rad),
    )
    logits = scale * cosines.scatter(1, person[:, None], widened)
    losses = cross_entropy(logits, person, reduction="none")
    return (losses * (-torch.expm1(-losses)).clamp(min=1e-12) ** focus).mean()
