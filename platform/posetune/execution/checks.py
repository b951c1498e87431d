"""Tries each node of a cluster, and the connections between them, as a study would use them."""

import socket
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from poseface.location import Location
from posetune.diagnosis import Finding, finding
from posetune.errors import describe
from posetune.execution.cluster import Allocation, Cluster
from posetune.execution.pool import Pool
from posetune.versions import versions

_WAIT_S = 60
_SAME_EVERYWHERE = ("python", "torch", "timm", "numpy", "ray")
_BROKEN = "Take this device out of the cluster, or update its driver."
_FIXES = {
    "NVIDIA driver|libcuda": "Install the driver. On GKE, put /usr/local/nvidia/lib64 in "
    "LD_LIBRARY_PATH.",
    "no kernel image": "This torch needs a GPU of compute capability 7.5 or later.",
    "out of memory": "Something else holds this GPU's memory. nvidia-smi on the node shows what.",
}


def check_cluster(cluster: Cluster, note: Location) -> Iterator[Finding]:
    """`note` is a file in the storage, which each node must read, and write beside."""
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    if not nodes:
        fix = "Start a worker, as with minReplicas: 1, and check again."
        yield finding("nodes", "No node that can train is running.", fix)
        return
    asked = {}
    for node in nodes:
        gpus = int(node["Resources"].get("GPU", 0))
        there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        task = ray.remote(_on_a_node).options(
            num_cpus=0, num_gpus=gpus, scheduling_strategy=there, max_retries=0
        )
        asked[node["NodeManagerHostname"]] = task.remote(note, gpus, versions())
    until = time.monotonic() + _WAIT_S
    for name, answer in asked.items():
        try:
            yield from ray.get(answer, timeout=max(until - time.monotonic(), 0))
        except ray.exceptions.RayError as error:
            ray.cancel(answer, force=True)
            fix = "Its GPUs may be taken by another job, or it may lack posetune's dependencies."
            yield finding(f"{name}: a worker starts", describe(error), fix)
    offers = [(int(n["Resources"]["CPU"]), int(n["Resources"].get("GPU", 0))) for n in nodes]
    yield from _between_workers(cluster, offers)


def _on_a_node(note: Location, gpus: int, drivers: dict[str, str]) -> list[Finding]:
    import torch

    from poseface.stages.self_test import disagreement

    def same_versions() -> str | None:
        other = {n: v for n in _SAME_EVERYWHERE if (v := versions()[n]) != drivers[n]}
        return ", ".join(f"{n} is {v}, and {drivers[n]} on the driver" for n, v in other.items())

    def shares_the_storage() -> None:
        (note.parent / socket.gethostname()).write_bytes(note.read_bytes())

    devices = [torch.device("cuda", n) for n in range(gpus)] or [torch.device("cpu")]
    storage = "Give this node the storage's credentials. Nodes that share no disk need s3://."
    return [
        _tried("versions", same_versions, "Give every node the same image."),
        _tried("storage", shares_the_storage, storage),
        *(
            _tried(f"{device} against float32 on the CPU", partial(disagreement, device), _BROKEN)
            for device in devices
        ),
    ]


def _tried(what: str, attempt: Callable[[], str | None], fix: str) -> Finding:
    try:
        fault = attempt()
    except Exception as error:
        fault = describe(error)
    known = (
        own for said, own in _FIXES.items() if any(s in (fault or "") for s in said.split("|"))
    )
    return finding(f"{socket.gethostname()}: {what}", fault, next(known, fix))


def _between_workers(cluster: Cluster, offers: list[tuple[int, int]]) -> Iterator[Finding]:
    """A worker for every GPU, or else for every node."""
    with_gpus = [offer for offer in offers if offer[1]]
    workers = sum(gpus for _, gpus in with_gpus) or len(offers)
    if workers < 2:
        return
    cpus = 1 if with_gpus else min(offers)[0]
    allocation = Allocation(workers, cpus, int(bool(with_gpus)), 1, cluster.private, False)
    fault = f"No answer came within {_WAIT_S} s."
    with suppress(ray.exceptions.GetTimeoutError), Pool() as pool:
        pool.prepare(allocation)
        error = ray.get(pool.submit("sum", _sum_over_workers, allocation), timeout=_WAIT_S)
        fault = describe(error) if error else ""
    fix = (
        "Allow all ports between the workers, and name their interface in NCCL_SOCKET_IFNAME or "
        "GLOO_SOCKET_IFNAME. NCCL_DEBUG=INFO says more."
    )
    yield finding(f"{'NCCL' if with_gpus else 'Gloo'} between {workers} workers", fault, fix)


def _sum_over_workers(worker: Any) -> None:
    import torch

    total = worker.total(torch.full((2**20,), worker.rank + 1.0, device=worker.device))
    if not (total == worker.world_size * (worker.world_size + 1) / 2).all():
        raise ArithmeticError("the sum over the workers is wrong")
