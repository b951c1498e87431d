"""Spreads stages over as many Ray Train runs as the cluster holds at once."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, as_completed
from contextlib import suppress
from functools import partial
from itertools import pairwise
from threading import Thread

from poseface.stages.worker import Worker
from posetune.execution.cluster import Allocation
from posetune.execution.connection import waiting_for
from posetune.execution.train import run_on_train
from posetune.execution.work import compute_stages
from posetune.store.stages import StageStore
from posetune.store.studies import StudyStore
from posetune.study.stage import Stage, with_inputs

Errors = tuple[type[Exception], ...]


def compute_here(stages: Sequence[Stage], records: StudyStore) -> None:
    """In this process, for work that is quicker than starting a Train run."""
    compute_stages(stages, records, Worker())


def compute_on_train(
    stages: Sequence[Stage],
    records: StudyStore,
    allocate: Callable[[int], Allocation],
    outlived: Errors = (),
) -> None:
    """Starting a run takes seconds, so each takes several stages when there are more than fit.

    A run's error is raised at once, unless it is of a kind that is `outlived`: that waits for all.
    """
    store = StageStore(records.storage)
    inner = {each.key for stage in stages for each in with_inputs(stage.inputs)}
    outer = {stage.key: stage for stage in stages if stage.key not in inner}
    if not (stages := [stage for stage in outer.values() if not store.has(stage)]):
        return
    allocation = allocate(len(stages))
    # Neighbours tend to have inputs in common, so they stay together.
    ends = [len(stages) * n // allocation.concurrency for n in range(allocation.concurrency + 1)]
    shares = [stages[start:end] for start, end in pairwise(ends)]
    needs = [stage for share in shares for stage in store.missing(share)]
    wanted = Counter(stage.key for stage in needs)
    if shared := [stage for stage in needs if wanted[stage.key] > 1]:
        compute_on_train(shared, records, allocate, outlived)
    _side_by_side(shares, records, allocation, outlived)


def _side_by_side(
    shares: Sequence[Sequence[Stage]], records: StudyStore, allocation: Allocation, outlived: Errors
) -> None:
    def run(share: Sequence[Stage], future: Future[None]) -> None:
        try:
            run_on_train(partial(compute_stages, share, records), allocation)
            future.set_result(None)
        except BaseException as error:
            future.set_exception(error)

    # Daemon threads, unlike a pool's: after a failure or Ctrl-C nothing waits for the other runs,
    # which end when the caller disconnects from Ray.
    futures = [Future[None]() for _ in shares]
    for share, future in zip(shares, futures, strict=True):
        Thread(target=run, args=(share, future), daemon=True).start()
    with waiting_for(allocation):
        for future in as_completed(futures):
            with suppress(*outlived):
                future.result()
    for future in futures:
        future.result()
