"""Matches probes against a gallery by cosine similarity."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from poseface.errors import DivergedError
from poseface.evaluation.lineup import Lineup

_SCORES_AT_ONCE = 2**24


@torch.no_grad()
def margins(embeddings: Tensor, lineup: Lineup) -> NDArray[np.float32]:
    """For each probe, its best score against its own person less its best against anyone else.

    The probe is a rank-1 hit exactly when this is above zero, so a tie is a miss.
    `embeddings` is [rows, features].
    """
    if not len(lineup.gallery):
        return np.full(len(lineup.probes), -1, np.float32)
    person = torch.as_tensor(lineup.person, device=embeddings.device)
    gallery, enrolled = normalize(embeddings[lineup.gallery].float()), person[lineup.gallery]
    found = []
    for rows in torch.as_tensor(lineup.probes).split(max(1, _SCORES_AT_ONCE // len(gallery))):
        scores = normalize(embeddings[rows].float()) @ gallery.T
        own = person[rows, None] == enrolled
        found.append(scores.where(own, -1).amax(1) - scores.masked_fill_(own, -1).amax(1))
    result = torch.cat(found).cpu().numpy()
    if not np.isfinite(result).all():
        raise DivergedError("the embeddings are not finite")
    return result
