"""The demo from command to exit, beside its own stages back to back, with no Ray and no MLflow.

The baseline runs one warm copy of the study on each core, and divides their time by their number.
That is what a perfect scheduler would get.
"""

import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from statistics import fmean

from benchmarks.harness import TINY, side_by_side, timed
from support import processes

STUDY = ["demo", *processes.TINY * TINY]


def command():
    with tempfile.TemporaryDirectory() as folder:
        return {"seconds": timed(processes.run_study, *STUDY, storage=folder)[0]}


def one_copy(_):
    from support.without_ray import run_here

    for name in ("export", "first_stage", "rendering", "trial"):
        import_module(f"poseface.stages.{name}")
    with tempfile.TemporaryDirectory() as folder:
        return timed(run_here, *STUDY, "mlflow=none", storage=folder)[0]


def stages_alone():
    from poseface.training.worker import KEEP_MEMORY

    os.environ |= KEEP_MEMORY | {"OMP_NUM_THREADS": "1"}
    with ProcessPoolExecutor(cores := os.cpu_count(), multiprocessing.get_context("spawn")) as pool:
        return {"seconds": fmean(pool.map(one_copy, range(cores))) / cores}


def measure():
    posetune, alone = side_by_side({"posetune": command, "stages alone": stages_alone}).values()
    return {"study_efficiency": alone["seconds"] / posetune["seconds"]}
