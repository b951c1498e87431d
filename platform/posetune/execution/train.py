"""Runs work on Ray Train workers."""

import tempfile
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import cast

import ray.train
import torch
from ray.train import RunConfig, ScalingConfig, WorkerGroupError
from ray.train.torch import TorchConfig, TorchTrainer, get_device
from torch import distributed

from poseface.training.worker import KEEP_MEMORY, Worker
from posetune.execution.cluster import Allocation
from posetune.execution.failures import would_recur
from posetune.execution.private_ray import without_idle_helpers
from posetune.execution.rendezvous import NoRendezvous

Work = Callable[[Worker], None]

_WAIT_FOR_OTHER_RANKS = timedelta(days=7)
"""The others wait while rank 0 validates, tests or has no job. Ray notices a rank that has died."""


def run_on_train(work: Work, allocation: Allocation) -> None:
    """Run `work` on every worker of a `TorchTrainer`. An error on any is raised here as itself."""
    try:
        _fit(work, allocation)
    except WorkerGroupError as error:
        causes = sorted(error.worker_failures.values(), key=lambda cause: not would_recur(cause))
        raise next(iter(causes), error) from None


def _fit(work: Work, allocation: Allocation) -> None:
    # Nothing is checkpointed through Ray, so its own files need not be shared or kept.
    with tempfile.TemporaryDirectory(prefix="posetune-", ignore_cleanup_errors=True) as folder:
        meeting = Path(folder, "meeting").as_uri() if allocation.private else None
        patient = TorchConfig(timeout_s=int(_WAIT_FOR_OTHER_RANKS.total_seconds()))
        trainer = TorchTrainer(
            partial(_on_worker, work, meeting),
            torch_config=cast(TorchConfig, NoRendezvous()) if meeting else patient,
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
        )
        if allocation.private:
            without_idle_helpers(trainer)
        trainer.fit()


def _on_worker(work: Work, meeting: str | None) -> None:
    context, device = ray.train.get_context(), get_device()
    rank, world_size = context.get_world_rank(), context.get_world_size()
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    if meeting and world_size > 1:
        backend = "nccl" if device.type == "cuda" else "gloo"
        distributed.init_process_group(backend, meeting, _WAIT_FOR_OTHER_RANKS, world_size, rank)
    work(Worker(rank, world_size, device))
