"""Runs a study in this process, for tests of what it computes and not of where.

Ray's processes take most of a small study's time. The work is still pickled, as for a worker.
"""

import pickle
from contextlib import nullcontext
from unittest.mock import patch

import posetune
from poseface.errors import PluginError
from poseface.training.worker import Worker
from posetune.errors import describe
from posetune.execution.cluster import Cluster
from posetune.execution.work import compute_stages, run_trial


def sent(*values):
    return pickle.loads(pickle.dumps(values))


def connect(resources):
    return nullcontext(Cluster(((1, 0),), resources, private=True))


def compute(stages, records, allocate, outlived):
    compute_stages(*sent(stages, records), Worker())


def search(plan, searching, records, cluster, on_change):
    for _ in range(plan.undrawn(records.trials())):
        records.save(trial := searching.ask())
        try:
            run_trial(*sent(plan, trial, searching.bar(trial), records), Worker())
        except PluginError as error:
            records.save(trial.with_(state="failed", error=describe(error)))
        searching.tell(trial := records.trial(trial.number))
        on_change(trial)


def run_here(*arguments, storage):
    with (
        patch("posetune.runner.work.connect", connect),
        patch("posetune.execution.stages.compute_on_train", compute),
        patch("posetune.execution.tune.run_search", search),
    ):
        return posetune.run(*arguments, storage=storage).results
