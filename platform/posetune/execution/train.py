"""Runs work on Ray Train workers."""

import tempfile
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import cast

import ray.train
import torch
from ray.train import RunConfig, ScalingConfig, WorkerGroupError
from ray.train.torch import TorchConfig, TorchTrainer, get_device
from torch import distributed

from poseface.location import Location
from poseface.stages.worker import Worker
from posetune.execution.cluster import Allocation
from posetune.execution.rendezvous import NoRendezvous

Work = Callable[[Worker], None]


def run_on_train(work: Work, allocation: Allocation, scratch: Location) -> None:
    """One `TorchTrainer` run. An error on any worker ends it, and is raised here as itself."""
    with tempfile.TemporaryDirectory(prefix="posetune-") as folder:
        meeting = Path(folder, "meeting").as_uri() if allocation.private else None
        trainer = TorchTrainer(
            partial(_on_worker, work, allocation.cpus, meeting),
            torch_config=cast(TorchConfig, NoRendezvous()) if meeting else TorchConfig(),
            scaling_config=ScalingConfig(
                num_workers=allocation.workers,
                use_gpu=allocation.gpus > 0,
                resources_per_worker={"CPU": allocation.cpus, "GPU": allocation.gpus},
            ),
            # Ray would resume a run whose name it has seen. Resuming is the store's job.
            run_config=RunConfig(uuid.uuid4().hex, scratch.path, scratch.filesystem),
        )
        try:
            trainer.fit()
        except WorkerGroupError as error:
            raise next(iter(error.worker_failures.values()), error) from error


def _on_worker(work: Work, cpus: int, meeting: str | None) -> None:
    context, device = ray.train.get_context(), get_device()
    rank, world_size = context.get_world_rank(), context.get_world_size()
    torch.set_num_threads(cpus)
    torch.backends.cudnn.benchmark = True
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if meeting and world_size > 1:
        backend = "nccl" if device.type == "cuda" else "gloo"
        distributed.init_process_group(backend, meeting, rank=rank, world_size=world_size)
    work(Worker(rank, world_size, device))
