"""Runs work on Ray Train workers."""

import errno
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import cast

import ray.train
import torch
from ray.train import RunConfig, ScalingConfig, TrainingFailedError, WorkerGroupError
from ray.train.torch import TorchConfig, TorchTrainer, get_device
from torch import distributed

from poseface.errors import DivergedError, InputError, PluginError
from poseface.training.worker import KEEP_MEMORY, Worker
from posetune.errors import StudyError, describe
from posetune.execution.cluster import Allocation
from posetune.execution.rendezvous import NoRendezvous
from posetune.progress import console

Work = Callable[[Worker], None]

_WOULD_RECUR = (
    InputError,
    PluginError,
    StudyError,
    DivergedError,
    MemoryError,
    torch.OutOfMemoryError,
)
_QUICK_FAILURES_ALLOWED = 2
_QUICK_S = 600
"""A run that lasted longer has saved checkpoints, so failures like it can go on being retried."""


def run_on_train(
    work: Work, allocation: Allocation, abandoned: Callable[[], bool] = lambda: False
) -> None:
    """Run `work` on every worker of a `TorchTrainer`, again if a worker or a node is lost.

    An error on any worker ends the run, and is raised here as itself. Ray's own retries would also
    repeat errors that can only recur. An `abandoned` run is not retried: Ray may be shutting down,
    and would then end the process.
    """
    quick_failures = 0
    while True:
        started = time.monotonic()
        try:
            return _fit(work, allocation)
        except (TrainingFailedError, ray.exceptions.RayActorError) as error:
            causes = (
                list(error.worker_failures.values()) if isinstance(error, WorkerGroupError) else []
            )
            for cause in causes:
                if isinstance(cause, _WOULD_RECUR) or os.strerror(errno.ENOSPC) in str(cause):
                    raise cause from error
            cause = next(iter(causes), error)
            quick_failures = quick_failures + 1 if time.monotonic() - started < _QUICK_S else 0
            if quick_failures > _QUICK_FAILURES_ALLOWED or abandoned():
                raise cause from error
            console.print(f"A Train run failed, and resumes from the store: {describe(cause)}")


def _fit(work: Work, allocation: Allocation) -> None:
    # Nothing is checkpointed through Ray, so its own files need not be shared or kept.
    with tempfile.TemporaryDirectory(prefix="posetune-", ignore_cleanup_errors=True) as folder:
        meeting = Path(folder, "meeting").as_uri() if allocation.private else None
        TorchTrainer(
            partial(_on_worker, work, allocation.cpus, meeting),
            torch_config=cast(TorchConfig, NoRendezvous()) if meeting else TorchConfig(),
            scaling_config=ScalingConfig(
                num_workers=allocation.workers,
                use_gpu=allocation.gpus > 0,
                resources_per_worker={"CPU": allocation.cpus, "GPU": allocation.gpus},
            ),
            run_config=RunConfig(  # type: ignore[call-arg]  # Ray types it as the old one.
                name=Path(folder).name,
                storage_path=folder,
                worker_runtime_env={"env_vars": {} if allocation.gpus else KEEP_MEMORY},
            ),
        ).fit()


def _on_worker(work: Work, cpus: int, meeting: str | None) -> None:
    context, device = ray.train.get_context(), get_device()
    rank, world_size = context.get_world_rank(), context.get_world_size()
    torch.set_num_threads(cpus)
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    if meeting and world_size > 1:
        backend = "nccl" if device.type == "cuda" else "gloo"
        distributed.init_process_group(backend, meeting, rank=rank, world_size=world_size)
    work(Worker(rank, world_size, device))
