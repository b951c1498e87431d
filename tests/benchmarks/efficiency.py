"""The demo from command to exit, beside its own stages and trials back to back, without Ray.

The baseline runs one warm copy of the study on each core, and counts only the time in its stages
and trials. Divided by the number of cores, that is what a perfect scheduler would get.
"""

import json
import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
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
        run_here(*STUDY, storage=folder)
        stages = (json.loads(file.read_text()) for file in Path(folder).glob("stages/*/stage.json"))
        trials = Path(folder).glob("studies/demo/trials/*.json")
        return sum(stage["seconds"] for stage in stages) + sum(
            file.stat().st_mtime - json.loads(file.read_text())["started"] for file in trials
        )


def stages_alone():
    from poseface.training.worker import KEEP_MEMORY

    os.environ |= KEEP_MEMORY | {"OMP_NUM_THREADS": "1"}
    with ProcessPoolExecutor(cores := os.cpu_count(), multiprocessing.get_context("spawn")) as pool:
        return {"seconds": fmean(pool.map(one_copy, range(cores))) / cores}


def measure():
    posetune, alone = side_by_side({"posetune": command, "stages alone": stages_alone}).values()
    return {"study_efficiency": alone["seconds"] / posetune["seconds"]}
