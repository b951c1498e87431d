"""Cached features by row, without a copy of them all.

The files are mapped, so the processes of a node share them. Only what is small is held.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from copy import copy
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from poseface.data.table import Rows
from poseface.data.threads import in_threads
from poseface.evaluation.lineup import Scoring
from poseface.methods.model import Embedded
from poseface.stages.artefacts import FeatureCache, lined_up_rows

_MOST_BYTES_HELD = 2**24
"""On the host, where holding them saves little."""
_SHARE_OF_A_GPU = 1 / 64
"""A GPU may run four trials, each with five folds' pairs, distant probes and sharp probes."""
_ROWS_AT_ONCE = 4096


def fits(size_bytes: int, device: torch.device, share: float = _SHARE_OF_A_GPU) -> bool:
    if device.type != "cuda":
        return size_bytes <= _MOST_BYTES_HELD
    return size_bytes <= torch.cuda.mem_get_info(device)[0] * share


def to_device(values: Tensor, device: torch.device) -> Tensor:
    """The host goes on while a GPU takes them."""
    if values.is_cpu and device.type == "cuda":
        return values.pin_memory().to(device, non_blocking=True)
    return values.to(device)


def prefetched[T, U](fetch: Callable[[T], U], items: Iterable[T], is_needed: bool) -> Iterator[U]:
    """Like `map`. If it is needed, a thread reads ahead from the host while a GPU computes."""
    return in_threads(fetch, items, 1) if is_needed else map(fetch, items)


class FeatureRows:
    """A view's rows follow those of the view before. They come as stored, from where they lie."""

    def __init__(self, cache: FeatureCache, device: torch.device) -> None:
        self._cache, self._held = cache, None
        if fits(cache.size_bytes, device):
            self._held = cache.gather(np.arange(cache.views * len(cache.labels))).to(device)
        self.is_cpu = self._held is None or self._held.is_cpu

    def __getitem__(self, rows: Rows) -> Tensor:
        return self._cache.gather(rows) if self._held is None else self._held[rows]


class LinedUp:
    """A model's output for some people's gallery and then their probes, computed when asked for."""

    def __init__(
        self, model: Embedded, scoring: Scoring, people: Collection[str], device: torch.device
    ) -> None:
        self._cache, self._device = FeatureCache(model.features), device
        self._rows, self.lineup = lined_up_rows(self._cache, scoring, people)
        self._first = nn.Sequential(*(part.load() for part in model.parts)).eval().to(device)
        self._then: Callable[[Tensor], Tensor] = nn.Identity()
        self._held: Tensor | None = None
        if fits(4 * len(self._rows) * self._cache.width, device):
            self._held = self[np.arange(len(self._rows))]

    def through(self, layers: Callable[[Tensor], Tensor]) -> Self:
        own = copy(self)
        own._then = layers
        return own

    @torch.no_grad()
    def __getitem__(self, rows: Rows) -> Tensor:
        blocks = np.array_split(rows, 1 + len(rows) // _ROWS_AT_ONCE)
        return torch.cat([self._then(self._of(block)) for block in blocks])

    def _of(self, rows: Rows) -> Tensor:
        if self._held is not None:
            return self._held[rows]
        found: Tensor = self._first(to_device(self._cache.gather(self._rows[rows]), self._device))
        return found
