"""What a stage is told about where it runs. The defaults are one process on a CPU."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, distributed

from poseface.location import Location

History = list[dict[str, Any]]
"""One record an epoch, as JSON: `epoch`, `loss`, and a validation `score` where there is one."""


_MALLOC = ("arena_max=1", "mmap_max=0", f"trim_threshold={2**34}", "hugetlb=1")
KEEP_MEMORY = {"GLIBC_TUNABLES": ":".join(f"glibc.malloc.{setting}" for setting in _MALLOC)}
"""For the start of a process that trains on images on a CPU: one heap, kept, in huge pages.

A batch's activations would go back to the system after each step, and faulting them in again costs
up to half of the step.
"""


@dataclass(frozen=True)
class Worker:
    """With several workers, the caller has started torch's default process group."""

    rank: int = 0
    world_size: int = 1
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    report: Callable[[History], None] = lambda history: None
    """Called on rank 0 after each epoch."""
    is_pruned: Callable[[History], bool] = lambda history: False
    """Asked on rank 0 before each epoch but the first."""
    checkpoint: Location | None = None
    """Training continues from this file if it exists, and saves to it as it goes."""
    checkpoint_every_s: float = 30

    def __deepcopy__(self, memo: object) -> "Worker":
        """A copy of a network that holds its `gather` runs in the same process."""
        return self

    def share(self, count: int) -> slice:
        """This worker's part of `count` things. Parts differ in size by one at most."""
        return slice(*(count * rank // self.world_size for rank in (self.rank, self.rank + 1)))

    def from_first[T](self, compute: Callable[[], T]) -> T:
        """Run this on rank 0 alone and give everyone the answer, so that all decide alike."""
        answer: list[Any] = [compute() if self.rank == 0 else None]
        if self.world_size > 1:
            distributed.broadcast_object_list(answer)
        value: T = answer[0]
        return value

    def total(self, values: Tensor) -> Tensor:
        """The sum over workers."""
        if self.world_size > 1:
            values = values.clone()
            distributed.all_reduce(values)
        return values

    def gather(self, own: Tensor) -> Tensor:
        """Every worker's rows in order of rank, for a loss that all compute on the whole batch.

        The gradient reaches this worker's rows alone, so the workers' gradients must add up. The
        loop weighs each by its fraction of the batch instead, which is undone here.
        """
        if self.world_size == 1:
            return own
        counts = torch.zeros(self.world_size, dtype=torch.long, device=own.device)
        counts[self.rank] = len(own)
        edges = [0, *self.total(counts).cumsum(0).tolist()]
        rows, whole = slice(*edges[self.rank :][:2]), own.new_zeros(edges[-1], *own.shape[1:])
        whole[rows] = own.detach()
        whole = self.total(whole)
        if own.requires_grad:
            whole[rows] += (own - own.detach()) * (len(whole) / len(own))
        return whole

    def wait_for_all(self) -> None:
        if self.world_size > 1:
            distributed.barrier()
