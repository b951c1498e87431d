"""The connection to Ray, and the nodes behind it."""

import gc
import logging
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, ValidationError

from poseface.errors import InputError
from poseface.settings import Settings
from posetune.background import every
from posetune.errors import StudyError, describe
from posetune.execution.capacity import of_nodes
from posetune.execution.cluster import Allocation, Capacity, Cluster, Nodes, room_for
from posetune.execution.private_ray import start_private_ray
from posetune.progress import console
from posetune.study.resources import Resources

_LOOK_AT_NODES_EVERY_S = 5.0
_WAIT_FOR_LOST_NODES_S = 600.0
_ENVIRONMENT = {
    # Ray Train's default of 2 s is added to the end of every run.
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5",
    # It costs a process a run, to deliver warnings that no loop here listens for.
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    # Tune's newer output prints tables even when it is told to be silent.
    "RAY_AIR_NEW_OUTPUT": "0",
    # The store is the record: Tune need not keep its own, nor finish gracefully on Ctrl-C.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",
}


class _Autoscale(Settings):
    """`POSETUNE_AUTOSCALE`: the most worker nodes that a cluster can grow to, and their size."""

    nodes: PositiveInt
    cpus: PositiveInt
    gpus: NonNegativeInt = 0
    memory_gb: PositiveFloat | None = None
    gpu_memory_gb: PositiveFloat | None = None
    disk_gb: PositiveFloat | None = None


@contextmanager
def connect(resources: Resources, checked: bool = True) -> Iterator[Cluster]:
    """Use the caller's Ray, else the one at `RAY_ADDRESS` (as in a job), else a private one."""
    borrowed = "ray" in sys.modules and sys.modules["ray"].is_initialized()
    private = not borrowed and os.environ.get("RAY_ADDRESS", "local") in ("", "local")
    full_grown = None if private else declared_cluster(resources)
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    if not borrowed:
        _start(private)
    try:
        cluster = full_grown or Cluster(
            _live_nodes(), resources, private, found=of_nodes(_offers())
        )
        if checked:
            cluster.check()
        yield cluster
    finally:
        if not borrowed:
            _disconnect()


def _disconnect() -> None:
    """Ray ends the process if another thread frees one of its references while it shuts down."""
    import ray

    was_collecting = gc.isenabled()
    gc.disable()
    try:
        ray.shutdown()
    finally:
        if was_collecting:
            gc.enable()


def waiting_for(allocation: Allocation) -> AbstractContextManager[None]:
    """Says when nodes are lacking, and does not wait on a fixed cluster for ever."""
    wanted, said, last_enough = allocation.workers * allocation.concurrency, None, time.monotonic()

    def look() -> None:
        nonlocal said, last_enough
        room = min(room_for(_live_nodes(), allocation.cpus, allocation.gpus), wanted)
        lack = (
            f"the cluster has room for {room} of {wanted} workers with {allocation.cpus} CPUs and "
            f"{allocation.gpus:g} GPUs each, and a training needs {allocation.workers}"
        )
        if said != room < wanted:
            awaited = "the autoscaler" if allocation.autoscaling else "lost nodes"
            console.print(f"Waiting for {awaited}: {lack}.")
        said = room
        if room >= allocation.workers or allocation.autoscaling:
            last_enough = time.monotonic()
        elif time.monotonic() - last_enough > _WAIT_FOR_LOST_NODES_S:
            raise StudyError(f"Lost nodes have not come back: {lack}.")

    return every(_LOOK_AT_NODES_EVERY_S, look)


def _start(private: bool) -> None:
    options: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}
    on_sigterm = signal.getsignal(signal.SIGTERM)
    # Once disconnected, a thread's last call into Ray would otherwise connect again.
    os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"
    if private:
        try:
            start_private_ray({name: os.environ[name] for name in _ENVIRONMENT}, **options)
        except Exception as error:  # A start that times out is a bare `Exception`.
            raise StudyError(f"Ray did not start on this machine. {describe(error)}") from error
    else:
        import ray

        try:
            ray.init(**options)
        except (ConnectionError, ray.exceptions.RayError) as error:
            raise InputError(f"The Ray at RAY_ADDRESS cannot be used: {error}") from None
    with suppress(ValueError, TypeError):  # Ray takes over SIGTERM, though only in the main thread.
        signal.signal(signal.SIGTERM, on_sigterm)


def _offers() -> list[dict[str, float]]:
    import ray

    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def _live_nodes() -> Nodes:
    return tuple((int(offer.get("CPU", 0)), int(offer.get("GPU", 0))) for offer in _offers())


def declared_cluster(resources: Resources) -> Cluster | None:
    """As it will be when it is full-grown."""
    if not (text := os.environ.get("POSETUNE_AUTOSCALE")):
        return None
    try:
        limit = _Autoscale.model_validate_json(text)
    except ValidationError:
        raise InputError(
            f'POSETUNE_AUTOSCALE must be like {{"nodes": 8, "cpus": 7, "gpus": 1}}, not {text}.'
        ) from None
    sizes = Capacity(**limit.model_dump(include=set(vars(Capacity())), exclude_none=True))
    return Cluster(((limit.cpus, limit.gpus),) * limit.nodes, resources, False, True, sizes)
