"""The γ study that the search benchmarks share, and posetune's two ways to run its trials.

Its trunks are trained once and kept in `build/bench`, so every side starts from cached features.
"""

import multiprocessing
import os
import shutil
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks.harness import TINY
from poseface.location import Location
from posetune.store.inputs import Inputs
from posetune.store.stages import StageStore
from posetune.store.studies import StudyStore
from posetune.study.planning import plan_study
from posetune.study.stage import with_inputs
from posetune.study.trial import Trial
from support.needs import ROOT

STORAGE = ROOT / "build/bench"
STUDY = str(Path(__file__).with_name("gamma.yaml"))
SIZE = ["rendered.people=20", "embedding.epochs=1", "reconstruction.epochs=1"] if TINY else []


def planned(*overrides, search_seed=0):
    """A study's seed would also change its split, and so its trunks."""
    plan = plan_study(STUDY, [*SIZE, *overrides])
    study = replace(plan.study, settings=plan.study.settings.with_(seed=search_seed))
    arm = replace(plan.common, study=study)
    return replace(plan, study=study, variants={"": arm}, arms=(arm,))


def pipeline(*overrides):
    arm = planned(*overrides).common
    return arm.pipeline_at(arm.study.settings)


def stored(arguments, stages=()):
    """These arguments, with each stage among them as its folder."""
    from poseface.training.worker import Worker
    from posetune.execution.work import compute_stages

    records = StudyStore(Location.of(STORAGE), f"process-{os.getpid()}")
    with records.opened({}), Inputs(StageStore(records.storage)) as inputs:
        compute_stages(stages, records, Worker())
        return inputs.resolve(arguments)


def trial_inputs():
    plan = planned()
    inputs = stored(plan.common.trial({}).arguments, plan.before_search())
    return {name: inputs[name] for name in ("folds", "scoring")}


def random_points(trials, search_seed=0):
    """What posetune draws, with `search.random_trials` as high as the budget."""
    from posetune.study.search.sampling import Search

    search = Search(planned(f"search.random_trials={trials}", search_seed=search_seed).study)
    drawn = (search.ask().params for _ in range(trials))
    return [{key.partition(".")[2]: value for key, value in each.items()} for each in drawn]


@contextmanager
def storage_with_trunks():
    with tempfile.TemporaryDirectory() as folder:
        for stage in with_inputs(planned().before_search()):
            shutil.copytree(STORAGE / "stages" / stage.key, f"{folder}/stages/{stage.key}")
        yield Location.of(folder)


def whole_study(storage, *overrides, search_seed=0):
    """Runs it as `posetune run` does. Gives each trial after the time at which it ended."""
    from posetune.runner import run_study

    plan = planned(*overrides, search_seed=search_seed)
    with patch("posetune.runner.plan_of", return_value=plan):
        run_study(plan.study, storage)
    records = StudyStore(storage, plan.study.settings.name)
    files = sorted(Path(str(records.folder)).glob("trials/*.json"))
    ends = [file.stat().st_mtime for file in files]
    return sorted(zip(ends, records.trials(), strict=True), key=lambda each: each[0])


def loop_alone(inputs, settings, points):
    """The same without Ray, Optuna or MLflow: posetune's loop in one process a core."""
    os.environ["OMP_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(os.cpu_count(), multiprocessing.get_context("spawn")) as pool:
        ended = pool.map(partial(_trial, inputs, settings), range(len(points)), points)
        return sorted(ended, key=lambda each: each[0])


def _trial(inputs, settings, number, point):
    from poseface.stages.trial import cross_validate
    from poseface.training.worker import Worker

    started = time.time()
    history = cross_validate(Worker(), **inputs, settings=settings.model_copy(update=point), seed=0)
    params = {f"reconstruction.{name}": value for name, value in point.items()}
    return time.time(), Trial(
        number=number, params=params, state="complete", history=history, started=started
    )
