"""Spreads stages over as many Ray Train runs as the cluster holds at once."""

import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, as_completed
from contextlib import suppress
from functools import partial
from threading import Event, Thread
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from poseface.training.worker import Worker
from posetune.execution.cluster import Allocation
from posetune.execution.connection import waiting_for
from posetune.execution.queue import StageQueue
from posetune.execution.train import run_on_train
from posetune.execution.work import compute_stages
from posetune.store.stages import StageStore
from posetune.store.studies import StudyStore
from posetune.study.stage import Stage

Errors = tuple[type[Exception], ...]

_ASK_AGAIN_S = 0.2


def compute_here(stages: Sequence[Stage], records: StudyStore) -> None:
    """In this process, for work that is quicker than starting a Train run."""
    compute_stages(stages, records, Worker())


def compute_on_train(
    stages: Sequence[Stage],
    records: StudyStore,
    allocate: Callable[[int], Allocation],
    outlived: Errors = (),
) -> None:
    """Starting a run takes seconds, so each stays for as long as there are stages to take.

    A run's error is raised at once, unless it is of a kind that is `outlived`: then the other runs
    finish the stages that they have.
    """
    store = StageStore(records.storage)
    if not (missing := {stage.key: stage for stage in store.missing(stages)}):
        return
    inputs = {key: {each.key for each in s.inputs} & missing.keys() for key, s in missing.items()}
    allocation = allocate(len(missing.keys() - set().union(*inputs.values())))
    first = [stage for key, stage in missing.items() if not inputs[key]]
    if len(first) < allocation.concurrency:
        # Most runs would idle behind these few, which had better have their cores.
        compute_on_train(first, records, allocate, outlived)
        compute_on_train(stages, records, allocate, outlived)
        return
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    queue: Any = ray.remote(StageQueue).options(num_cpus=0, scheduling_strategy=here).remote(inputs)
    work = partial(_take_stages, queue, missing, records)
    _side_by_side(work, allocation, queue.close.remote, outlived)
    ray.kill(queue)


def _take_stages(
    queue: Any, stages: Mapping[str, Stage], records: StudyStore, run: int, worker: Worker
) -> None:
    def take(finished: str) -> str | None:
        key: str | None = worker.from_first(lambda: ray.get(queue.take.remote(run, finished)))
        return key

    key = take("")
    while key is not None:
        if key:
            compute_stages([stages[key]], records, worker)
        else:
            time.sleep(_ASK_AGAIN_S)
        key = take(key)


def _side_by_side(
    work: Callable[[int, Worker], None],
    allocation: Allocation,
    wind_up: Callable[[], object],
    outlived: Errors,
) -> None:
    abandoned = Event()

    def run(number: int, future: Future[None]) -> None:
        try:
            run_on_train(partial(work, number), allocation, abandoned.is_set)
            future.set_result(None)
        except BaseException as error:
            future.set_exception(error)

    # Daemon threads, unlike a pool's: after a failure or Ctrl-C nothing waits for the other runs,
    # which end when the caller disconnects from Ray.
    futures = [Future[None]() for _ in range(allocation.concurrency)]
    for number, future in enumerate(futures):
        Thread(target=run, args=(number, future), daemon=True).start()
    try:
        with waiting_for(allocation):
            for future in as_completed(futures):
                wind_up()  # Either the queue is empty already, or a stage has failed.
                with suppress(*outlived):
                    future.result()
    finally:
        abandoned.set()
    for future in futures:
        future.result()
