"""Parallel work on a stream that is too long to hold."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from threadpoolctl import threadpool_limits

T = TypeVar("T")
U = TypeVar("U")

CORES = min(os.cpu_count() or 1, 32)


def in_batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """As `itertools.batched`, which needs Python 3.12."""
    stream = iter(items)
    return iter(lambda: list(islice(stream, size)), [])


def in_threads(work: Callable[[T], U], items: Iterable[T], threads: int = CORES) -> Iterator[U]:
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


def all_in_threads(work: Callable[[T], U], items: Iterable[T], threads: int = CORES) -> list[U]:
    """For work that multiplies matrices. numpy's own threads would spin on the same cores."""
    with threadpool_limits(1, "blas"):
        return list(in_threads(work, items, threads))
