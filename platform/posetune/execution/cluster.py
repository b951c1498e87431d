"""What fits on a cluster: the arithmetic that keeps trainings from waiting on each other."""

from dataclasses import dataclass

from poseface.errors import InputError
from posetune.study.resources import Resources, Workers

Nodes = tuple[tuple[int, int], ...]
"""Each node's CPUs and GPUs."""

_GPU_SHARE_OF_A_TRIAL = 0.25
_MOST_SYNTHESIS_WORKERS = 32


@dataclass(frozen=True)
class Allocation:
    """What each training gets, and how many run at once."""

    workers: int
    cpus: int
    gpus: float
    concurrency: int
    private: bool
    """Whether the Ray is one that posetune started on this machine."""
    autoscaling: bool


@dataclass(frozen=True)
class Cluster:
    nodes: Nodes
    resources: Resources
    private: bool = False
    autoscaling: bool = False

    def check(self) -> None:
        """Refuse a request that could never be met, which Ray would wait on for ever."""
        self.for_embedding(jobs=1)
        self.for_reconstruction(jobs=1)

    def for_embedding(self, jobs: int) -> Allocation:
        return self._allocate("embedding", self.resources.embedding, jobs, gpu_share=1)

    def for_reconstruction(self, jobs: int) -> Allocation:
        asked = self.resources.reconstruction
        share = _GPU_SHARE_OF_A_TRIAL if asked.workers == 1 else 1
        return self._allocate("reconstruction", asked, jobs, share)

    def for_synthesis(self, jobs: int) -> Allocation:
        """One run over the cluster's CPUs, with workers as large as its smallest node."""
        cpus = min(node_cpus for node_cpus, _ in self.nodes if node_cpus)
        workers = min(room_for(self.nodes, cpus, 0), _MOST_SYNTHESIS_WORKERS)
        return Allocation(workers, cpus, 0, 1, self.private, self.autoscaling)

    def for_both(self, jobs: int) -> Allocation:
        """For a run that does both stages: as the embedding, unless the other asks more workers."""
        both = self.for_embedding(jobs), self.for_reconstruction(jobs)
        return max(both, key=lambda allocation: allocation.workers)

    def _allocate(self, stage: str, asked: Workers, jobs: int, gpu_share: float) -> Allocation:
        all_cpus, all_gpus = map(sum, zip(*self.nodes, strict=True))
        gpus = (gpu_share if all_gpus else 0) if asked.gpus == "auto" else asked.gpus
        cpus = 1 if asked.cpus == "auto" else asked.cpus
        if (room := room_for(self.nodes, cpus, gpus)) < asked.workers:
            raise InputError(
                f"resources.{stage} asks for {asked.workers} × ({cpus} CPUs + {gpus:g} GPUs) = "
                f"{asked.workers * cpus} CPUs and {asked.workers * gpus:g} GPUs. There are "
                f"{all_cpus} CPUs and {all_gpus} GPUs, with room for {room} such workers."
            )
        limit = jobs if self.resources.concurrency == "auto" else self.resources.concurrency
        concurrency = max(1, min(room // asked.workers, jobs, limit))
        while (
            asked.cpus == "auto"
            and room_for(self.nodes, cpus + 1, gpus) >= concurrency * asked.workers
        ):
            cpus += 1
        return Allocation(asked.workers, cpus, gpus, concurrency, self.private, self.autoscaling)


def room_for(nodes: Nodes, cpus: int, gpus: float) -> int:
    """How many workers of this size fit. Neither a worker nor a GPU's share can be split."""
    return sum(
        min(node_cpus // cpus, node_gpus * int(1 / gpus)) if gpus else node_cpus // cpus
        for node_cpus, node_gpus in nodes
    )
