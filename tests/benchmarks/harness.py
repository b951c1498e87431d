"""Runs the sides of a benchmark in turn, each time in a new process, and prints their figures.

A side is a module-level function, or a `partial` of one, that gives a dict. `seconds` is the time
of its work; without it, the whole process is timed. Its other numbers are printed as they are.
"""

import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor, wait
from statistics import median
from unittest.mock import patch

import psutil

REPEATS = int(os.environ.get("REPEATS", "1"))
TINY = bool(os.environ.get("TINY"))
"""Sizes that only show that a benchmark starts."""
COMPILED = bool(os.environ.get("COMPILED"))
"""Whether the training loops also run with `compile: true`."""
_STARTED = "BENCHMARK_STARTED"


def side_by_side(sides, environments=None):
    """From a function by name, and any variables to start it with, to each side's medians."""
    samples = {name: [] for name in sides}
    for _ in range(1 if TINY else REPEATS):
        for name, side in sides.items():
            with patch.dict(os.environ, (environments or {}).get(name, {})):
                samples[name].append(sample(side))
    return {name: summarise(name, own) for name, own in samples.items()}


def sample(side):
    """Memory is the most that the whole machine lost, since a side may start many processes."""
    free = least = psutil.virtual_memory().available
    os.environ[_STARTED] = str(time.time())
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        future = pool.submit(side)
        while wait([future], timeout=0.05).not_done:
            least = min(least, psutil.virtual_memory().available)
        whole = since_start(time.time())
    return {"seconds": whole} | future.result() | {"peak_gb": (free - least) / 1e9}


def summarise(name, samples):
    columns = {key: [each[key] for each in samples] for key in samples[0]}
    print(f"  {name}: " + "; ".join(f"{key} {spread(own)}" for key, own in columns.items()))
    return {key: median(own) for key, own in columns.items()}


def least_of(cases):
    """From each case's ratios by name, to those ratios and the least of each name."""
    least = {name: min(own[name] for own in cases.values()) for name in next(iter(cases.values()))}
    return {f"{name}_{case}": r for case, own in cases.items() for name, r in own.items()} | least


def spread(values):
    ends = f" ({min(values):.4g} to {max(values):.4g})" if min(values) != max(values) else ""
    return f"{median(values):.4g}{ends}"


def since_start(moment):
    """Seconds from the start of this side's process to a Unix time."""
    return moment - float(os.environ[_STARTED])


def timed(work, *arguments, **options):
    started = time.perf_counter()
    result = work(*arguments, **options)
    return time.perf_counter() - started, result
