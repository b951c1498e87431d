"""Spreads stages over as many Ray Train runs as the cluster holds at once."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import partial

from poseface.location import Location
from poseface.stages.worker import Worker
from posetune.execution.cluster import Allocation
from posetune.execution.train import run_on_train
from posetune.execution.work import compute_stages
from posetune.store.stages import StageStore
from posetune.study.stage import Stage


def compute_here(stages: Sequence[Stage], store: StageStore) -> None:
    """In this process, for work that is quicker than starting a Train run."""
    compute_stages(stages, store, Worker())


def compute_on_train(
    stages: Sequence[Stage],
    store: StageStore,
    allocate: Callable[[int], Allocation],
    scratch: Location,
) -> None:
    """Starting a run takes seconds, so each takes several stages when there are more than fit."""
    stages = [stage for stage in stages if store.missing([stage])]
    if not stages:
        return
    allocation = allocate(len(stages))
    shares = [stages[i :: allocation.concurrency] for i in range(allocation.concurrency)]
    needs = [store.missing(share) for share in shares]
    wanted = Counter(stage.key for need in needs for stage in need)
    if shared := {stage.key: stage for need in needs for stage in need if wanted[stage.key] > 1}:
        work = partial(compute_stages, list(shared.values()), store)
        run_on_train(work, allocate(1), scratch)

    pool = ThreadPoolExecutor(len(shares))
    runs = [
        pool.submit(run_on_train, partial(compute_stages, share, store), allocation, scratch)
        for share in shares
    ]
    # After a failure or Ctrl-C, the other runs end when the caller disconnects from Ray.
    pool.shutdown(wait=False)
    for run in wait(runs, return_when=FIRST_EXCEPTION).done:
        run.result()
