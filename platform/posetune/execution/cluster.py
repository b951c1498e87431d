"""What fits on a cluster: the arithmetic that keeps trainings from waiting or running out."""

from dataclasses import dataclass, field
from math import ceil, inf

from poseface.errors import InputError
from posetune.study.resources import Resources, Workers
from posetune.study.sizing import Need, Needs

Nodes = tuple[tuple[int, int], ...]
"""Each node's CPUs and GPUs."""

_MOST_TRIALS_A_GPU = 4
_MOST_SYNTHESIS_WORKERS = 32
_NEGLIGIBLE_GB = 1
_WHAT = {
    "embedding": "A training of a whole network",
    "reconstruction": "A trial on cached features",
}
_TO_CHANGE = {
    "embedding": "Lower the first stage's batch_size or image_size, or raise "
    "resources.embedding.workers, who share each batch.",
    "reconstruction": "Lower split.folds or synthesis.max_views.",
}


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
class Capacity:
    """Of the smallest node that trains, in GB. What is unknown has no limit."""

    memory_gb: float = inf
    gpu_memory_gb: float = inf
    disk_gb: float = inf


@dataclass(frozen=True)
class Cluster:
    nodes: Nodes
    resources: Resources
    private: bool = False
    autoscaling: bool = False
    found: Capacity = field(default_factory=Capacity)
    needs: Needs | None = None

    @property
    def capacity(self) -> Capacity:
        """What the study says of the machines comes before what was found of them."""
        stated = self.resources.model_dump(include=set(vars(self.found)), exclude_defaults=True)
        return Capacity(**vars(self.found) | stated)

    def check(self) -> None:
        """Refuse a request that could never be met, on which Ray would wait or be killed."""
        self.for_embedding(jobs=1)
        self.for_reconstruction(jobs=1)

    def for_embedding(self, jobs: int) -> Allocation:
        return self._allocate("embedding", self.resources.embedding, jobs, gpu_share=1)

    def for_reconstruction(self, jobs: int) -> Allocation:
        asked, each = self.resources.reconstruction, _MOST_TRIALS_A_GPU
        if self.needs:
            each = int(
                min(each, self.capacity.gpu_memory_gb / self.needs.reconstruction.gpu_memory)
            )
        # Ray counts in ten-thousandths, so a third is rounded down.
        share = int(1e4 / each) / 1e4 if asked.workers == 1 and each else 1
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

    def peaks(self, trainings: int, trials: int) -> dict[str, float]:
        """Of one node, with this many of each to run. `gpu_memory_gb` is of one GPU."""
        needs = self.needs
        assert needs
        first, second = (
            self.for_embedding(max(trainings, 1)),
            self.for_reconstruction(max(trials, 1)),
        )
        phases = (first, needs.embedding), (second, needs.reconstruction)
        memory = max(self._on_a_node(own) * self._memory(need, own.gpus) for own, need in phases)
        sharing = min(int(1 / (second.gpus or 1 / _MOST_TRIALS_A_GPU)), max(trials, 1))
        found = {
            "memory_gb": memory + needs.driver * self.private,
            "gpu_memory_gb": max(
                needs.embedding.gpu_memory, sharing * needs.reconstruction.gpu_memory
            ),
            "disk_gb": self._stored() + self._on_a_node(first) * needs.embedding.scratch,
        }
        return {name: float(f"{value:.3g}") for name, value in found.items()}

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
        if self.needs:
            a_node = self._workers_that_fit(
                stage, ceil(asked.workers / len(self._used(gpus))), gpus
            )
            room = sum(min(room_for((node,), cpus, gpus), a_node) for node in self.nodes)
        limit = jobs if self.resources.concurrency == "auto" else self.resources.concurrency
        concurrency = max(1, min(room // asked.workers, jobs, limit))
        # Workers that share out the cores are also spread over the nodes by them.
        while (
            asked.cpus == "auto"
            and room_for(self.nodes, cpus + 1, gpus) >= concurrency * asked.workers
        ):
            cpus += 1
        return Allocation(asked.workers, cpus, gpus, concurrency, self.private, self.autoscaling)

    def _workers_that_fit(self, stage: str, fewest: int, gpus: float) -> int:
        """On one node, by its memory and its disk."""
        assert self.needs
        need: Need = getattr(self.needs, stage)
        has, what, advice = self.capacity, _WHAT[stage], _TO_CHANGE[stage]
        if gpus and need.gpu_memory > has.gpu_memory_gb:
            raise _too_small(what, "gpu_memory_gb", has, need.gpu_memory, 1, 0, advice)
        memory, driver = self._memory(need, gpus), self.needs.driver * self.private
        if driver + fewest * memory > has.memory_gb:
            raise _too_small(what, "memory_gb", has, memory, fewest, driver, advice)
        disk_gb = max(has.disk_gb, _NEGLIGIBLE_GB)
        if self._stored() + fewest * need.scratch > disk_gb:
            advice = "Lower synthesis.max_views or split.folds, or use more workers."
            raise _too_small(what, "disk_gb", has, need.scratch, fewest, self._stored(), advice)
        by_disk = (disk_gb - self._stored()) / need.scratch if need.scratch else inf
        return int(min((has.memory_gb - driver) / memory, by_disk, max(self.nodes)[0]))

    def _memory(self, need: Need, gpus: float) -> float:
        return need.memory(bool(gpus)) + Needs.RUN * self.private

    def _stored(self) -> float:
        """A private Ray reads the user's tables where they lie."""
        assert self.needs
        return self.needs.stages + self.needs.tables * (not self.private)

    def _used(self, gpus: float) -> Nodes:
        return tuple(node for node in self.nodes if room_for((node,), 1, gpus))

    def _on_a_node(self, own: Allocation) -> int:
        return ceil(own.concurrency * own.workers / len(self._used(own.gpus)))


def _too_small(
    what: str, limit: str, has: Capacity, each: float, count: int, beside: float, advice: str
) -> InputError:
    kind = {"memory_gb": "memory", "gpu_memory_gb": "GPU memory", "disk_gb": "disk"}[limit]
    shared = "the driver and Ray" if limit == "memory_gb" else "tables and stages"
    return InputError(
        f"{what} needs about {count} × {each:.1f} GB of {kind}"
        f"{f', plus {beside:.1f} GB for {shared}' * bool(beside)}, which is "
        f"{count * each + beside:.1f} GB on one node, and a node has {getattr(has, limit):.1f} GB. "
        f"{advice} If the nodes have more, say so with resources.{limit}."
    )


def room_for(nodes: Nodes, cpus: int, gpus: float) -> int:
    """How many workers of this size fit. Neither a worker nor a GPU's share can be split."""
    return sum(
        min(node_cpus // cpus, node_gpus * int(1 / gpus)) if gpus else node_cpus // cpus
        for node_cpus, node_gpus in nodes
    )
