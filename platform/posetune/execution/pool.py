"""Ray Train runs that stay warm, and take one job after another.

Starting a run costs about ten seconds, so the same runs train the shared stages, the trials that
need them, and the winner.
"""

import pickle
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from threading import Event, Thread
from typing import TYPE_CHECKING, Any, Self

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from posetune.execution.cluster import Allocation
from posetune.execution.failures import Retries, is_the_machines, would_recur
from posetune.execution.jobs import Jobs

if TYPE_CHECKING:
    from poseface.training.worker import Worker

Work = Callable[["Worker"], None]

_WAIT_AFTER_AN_ERROR_S = 3
_MOST_CALLERS = 100_000


class Pool:
    def __init__(self) -> None:
        self._runs: list[Thread] = []
        self._reserved: Allocation | None = None
        self._closed = Event()

    @cached_property
    def jobs(self) -> Any:
        """The queue. Ray ends it once nothing refers to it."""
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        options = {"num_cpus": 0, "scheduling_strategy": here, "max_concurrency": _MOST_CALLERS}
        return ray.remote(Jobs).options(**options).remote()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        """Runs that are still busy after an error end when the caller disconnects from Ray."""
        self._closed.set()
        if not self._runs:
            return
        self.jobs.keep.remote(0)
        if kind is None:
            self.keep(0)
        elif issubclass(kind, Exception):
            until = time.monotonic() + _WAIT_AFTER_AN_ERROR_S
            for run in self._runs:
                run.join(max(until - time.monotonic(), 0))

    @property
    def warm(self) -> int:
        return len(self._runs)

    def is_ready_for(self, allocation: Allocation) -> bool:
        return self._reserved == _reserved(allocation) and len(self._runs) >= allocation.concurrency

    def prepare(self, allocation: Allocation) -> None:
        """Have as many runs as this asks for. A shared cluster gets any others back."""
        if self._reserved != _reserved(allocation):
            self.keep(0)
        elif not allocation.private:
            self.keep(allocation.concurrency)
        self._reserved, count = _reserved(allocation), max(allocation.concurrency, len(self._runs))
        ray.get(self.jobs.keep.remote(count))
        for number in range(len(self._runs), count):
            # Daemon threads, unlike an executor's: after Ctrl-C, nothing waits for them.
            self._runs.append(
                Thread(target=self._serve, args=(number, self._reserved), daemon=True)
            )
            self._runs[-1].start()

    def keep(self, count: int) -> None:
        """End all other runs, and wait until their workers are free."""
        if self._runs:
            ray.get(self.jobs.keep.remote(min(count, len(self._runs))))
        while len(self._runs) > count:
            self._runs.pop().join()

    def submit(self, key: str, work: Work, allocation: Allocation) -> Any:
        """A reference to the job's error, or to `None`."""
        return submit(self.jobs, key, work, allocation.cpus)

    def run(self, work: Work, allocation: Allocation, progress: Callable[[], int]) -> None:
        """One job, again if its machine fails."""
        self.prepare(allocation)
        retries = Retries()
        while error := ray.get(self.submit("only", work, allocation)):
            if would_recur(error) or not retries.allow("only", progress(), error):
                raise error

    def _serve(self, number: int, reserved: Allocation) -> None:
        from posetune.execution.train import run_on_train

        # Once closed, Ray may be shutting down, and any call to it would end the process.
        while not self._closed.is_set():
            try:
                run_on_train(partial(_take_jobs, self.jobs, number), reserved)
                return
            except Exception as error:
                if not self._closed.is_set():
                    self.jobs.finish.remote(number, error)


def submit(jobs: Any, key: str, work: Work, threads: int) -> Any:
    return jobs.run.remote(key, ray.cloudpickle.dumps((work, threads)))


def _reserved(allocation: Allocation) -> Allocation:
    """On a private Ray nobody else wants the cores, so each job may use another number of them."""
    return replace(allocation, concurrency=1, cpus=1 if allocation.private else allocation.cpus)


def _take_jobs(jobs: Any, run: int, worker: Worker) -> None:
    import torch

    while job := worker.from_first(lambda: ray.get(jobs.take.remote(run))):
        outcome = None
        try:
            work, threads = pickle.loads(job)
            torch.set_num_threads(threads)
            work(worker)
        except Exception as error:
            # Other ranks may be waiting for this one, and a broken device stays broken.
            if worker.world_size > 1 or is_the_machines(error) or not would_recur(error):
                raise
            outcome = error
        worker.wait_for_all()
        if worker.rank == 0:
            jobs.finish.remote(run, outcome)
