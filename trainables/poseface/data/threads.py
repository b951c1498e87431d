"""Parallel work on a stream that is too long to hold."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from threadpoolctl import threadpool_limits

CORES = min(os.cpu_count() or 1, 32)
_REPAYS_PROCESSES_S = 6
_IDLE_S = 5
"""After this, a process ends by itself, even if its parent was killed."""


def in_threads[T, U](
    work: Callable[[T], U], items: Iterable[T], threads: int = CORES
) -> Iterator[U]:
    """Like `map`. Unlike a pool's own, it runs only a little ahead of its reader."""
    ahead: deque[Future[U]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            ahead.append(pool.submit(work, item))
            if len(ahead) > 2 * threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def all_at_once[T, U](
    work: Callable[[T], U], items: Iterable[T], whole_s: float, cores: int = CORES
) -> list[U]:
    """For work that is partly Python's own, of which all calls together take about `whole_s`.

    Threads would wait for each other, so work that repays their start goes to processes. numpy's
    own threads would spin on the same cores.
    """
    from joblib import Parallel, delayed, parallel_config

    in_processes = {"backend": "loky", "inner_max_num_threads": 1, "idle_worker_timeout": _IDLE_S}
    in_processes["initializer"] = _keep_freed_arrays
    how = in_processes if whole_s > _REPAYS_PROCESSES_S else {"backend": "threading"}
    with threadpool_limits(1, "blas"), parallel_config(**how):
        return list(Parallel(cores, max_nbytes=None)(map(delayed(work), items)))


def _keep_freed_arrays() -> None:
    """Once glibc has freed a block this large, it reuses smaller ones and takes no new pages."""
    bytes(30 * 2**20)
