"""What a Tune actor runs. One that only waits for a Train run loads nothing heavy."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import ray

from posetune.execution.cluster import Allocation
from posetune.execution.failures import STOPS_THE_STUDY
from posetune.execution.pool import submit


@dataclass(frozen=True)
class Job:
    attempt: bytes
    """A pickled function of a trial's number and a worker."""
    allocation: Allocation
    jobs: Any
    """The queue of warm Train runs, or `None` to run in the actor itself."""


def trainable(config: dict[str, Any], job: Job) -> dict[str, Any]:
    """Whatever its verbosity, Tune prints a line for a result that holds no value."""
    work, cpus = partial(_attempt, job.attempt, config["number"]), job.allocation.cpus
    if job.jobs:
        error = ray.get(submit(job.jobs, f"trial {config['number']}", work, cpus))
    else:
        error = _here(work, job.allocation)
    return {"stop": pickle.dumps(error).hex() if isinstance(error, STOPS_THE_STUDY) else ""}


def _attempt(attempt: bytes, number: int, worker: Any) -> None:
    pickle.loads(attempt)(number, worker)


def _here(work: Callable[[Any], None], allocation: Allocation) -> Exception | None:
    """A failure of the machine is raised, so that Tune does not use this actor again."""
    import torch

    from poseface.training.worker import Worker

    torch.set_num_threads(allocation.cpus)
    try:
        work(Worker(device=torch.device("cuda" if allocation.gpus else "cpu")))
    except STOPS_THE_STUDY as error:
        return error
    return None
