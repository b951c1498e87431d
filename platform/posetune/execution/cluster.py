"""The connection to Ray, and what fits on the machines behind it."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from poseface.errors import InputError
from posetune.execution.private_ray import start_private_ray
from posetune.study.resources import Resources, Workers

_GPU_SHARE_OF_A_TRIAL = 0.25
_ENVIRONMENT = {
    # Ray Train's default of 2 s is added to the end of every run.
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2",
    # It costs a process a run, to deliver warnings that no loop here listens for.
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    # Tune's newer output prints tables even when it is told to be silent.
    "RAY_AIR_NEW_OUTPUT": "0",
    # The store is the record: Tune need not keep its own, nor finish gracefully on Ctrl-C.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",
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


@dataclass(frozen=True)
class Cluster:
    nodes: tuple[tuple[int, int], ...]
    """Each node's CPUs and GPUs."""
    resources: Resources
    private: bool = False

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

    def for_both(self, jobs: int) -> Allocation:
        """For a run that does both stages: as the embedding, unless the other asks more workers."""
        both = self.for_embedding(jobs), self.for_reconstruction(jobs)
        return max(both, key=lambda allocation: allocation.workers)

    def _allocate(self, stage: str, asked: Workers, jobs: int, gpu_share: float) -> Allocation:
        all_cpus, all_gpus = map(sum, zip(*self.nodes, strict=True))
        gpus = (gpu_share if all_gpus else 0) if asked.gpus == "auto" else asked.gpus
        cpus = 1 if asked.cpus == "auto" else asked.cpus
        if (room := self._room(cpus, gpus)) < asked.workers:
            raise InputError(
                f"resources.{stage} asks for {asked.workers} × ({cpus} CPUs + {gpus:g} GPUs) = "
                f"{asked.workers * cpus} CPUs and {asked.workers * gpus:g} GPUs. There are "
                f"{all_cpus} CPUs and {all_gpus} GPUs, with room for {room} such workers."
            )
        limit = jobs if self.resources.concurrency == "auto" else self.resources.concurrency
        concurrency = max(1, min(room // asked.workers, jobs, limit))
        while asked.cpus == "auto" and self._room(cpus + 1, gpus) >= concurrency * asked.workers:
            cpus += 1
        return Allocation(asked.workers, cpus, gpus, concurrency, self.private)

    def _room(self, cpus: int, gpus: float) -> int:
        """How many workers of this size fit. Neither a worker nor a GPU's share can be split."""
        return sum(
            min(node_cpus // cpus, node_gpus * int(1 / gpus)) if gpus else node_cpus // cpus
            for node_cpus, node_gpus in self.nodes
        )


@contextmanager
def connect(resources: Resources) -> Iterator[Cluster]:
    """Use the caller's Ray, else the one at `RAY_ADDRESS` (as in a job), else a private one."""
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    environment = {name: os.environ[name] for name in _ENVIRONMENT}
    options: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}
    borrowed = "ray" in sys.modules and sys.modules["ray"].is_initialized()
    private = not borrowed and os.environ.get("RAY_ADDRESS", "local") in ("", "local")
    if private:
        start_private_ray(environment, **options)
    import ray

    if not (private or borrowed):
        try:
            ray.init(**options)
        except (ConnectionError, ray.exceptions.RayError) as error:
            raise InputError(f"The Ray at RAY_ADDRESS cannot be used: {error}") from None
    try:
        offers = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        nodes = tuple((int(offer.get("CPU", 0)), int(offer.get("GPU", 0))) for offer in offers)
        cluster = Cluster(nodes, resources, private)
        cluster.check()
        yield cluster
    finally:
        if not borrowed:
            ray.shutdown()
