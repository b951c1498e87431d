"""Spreads stages over as many Ray Train runs as the cluster holds at once."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import ray

from poseface.training.worker import Worker
from posetune.execution.cluster import Allocation
from posetune.execution.connection import waiting_for
from posetune.execution.failures import Retries, would_recur
from posetune.execution.pool import Pool
from posetune.execution.work import compute_stages
from posetune.store.stages import StageStore
from posetune.store.studies import StudyStore
from posetune.study.stage import Stage

Errors = tuple[type[Exception], ...]


def compute_on_train(
    stages: Sequence[Stage],
    records: StudyStore,
    allocate: Callable[[int], Allocation],
    pool: Pool,
    outlived: Errors = (),
) -> None:
    """Each stage starts as soon as its inputs are stored and a run is free.

    An error is raised at once, unless it is of a kind that is `outlived`: then the other runs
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
        compute_on_train(first, records, allocate, pool, outlived)
        compute_on_train(stages, records, allocate, pool, outlived)
        return
    pool.prepare(allocation)
    running: dict[Any, str] = {}
    retries, failure = Retries(), None
    with waiting_for(allocation):
        while running or (inputs and not failure):
            ready = [] if failure else [key for key, own in inputs.items() if not own]
            ready.sort(key=lambda key: -missing[key].epochs)  # Short ones fill the gaps at the end.
            for key in ready[: allocation.concurrency - len(running)]:
                work = partial(compute_stages, [missing[key]], records)
                running[pool.submit(key, work, allocation)] = key
                del inputs[key]
            for done in ray.wait([*running], timeout=1)[0]:
                key, error = running.pop(done), ray.get(done)
                if error is None:
                    inputs = {other: own - {key} for other, own in inputs.items()}
                elif not would_recur(error) and retries.allow(key, store.epochs(key), error):
                    inputs = {key: set()} | inputs
                elif isinstance(error, outlived):
                    failure = error
                else:
                    raise error
    if failure:
        raise failure


def compute_here(stages: Sequence[Stage], records: StudyStore) -> None:
    """In this process, for work that is quicker than starting a Train run."""
    compute_stages(stages, records, Worker())
