"""Runs a study in this process, for tests of what it computes and not of where.

Ray's processes take most of a small study's time. The work is still pickled, as for a worker.
"""

import pickle
from contextlib import contextmanager, nullcontext
from unittest.mock import patch

import posetune
from poseface.training.worker import Worker
from posetune.execution.cluster import Cluster
from posetune.execution.trials import attempt_trial
from posetune.execution.tune import _StoredSearch
from posetune.execution.work import compute_stages


def sent(*values):
    return pickle.loads(pickle.dumps(values))


def connect(resources):
    return nullcontext(Cluster(((1, 0),), resources, private=True))


def compute(stages, records, allocate, pool, outlived):
    compute_stages(*sent(stages, records), Worker())


def search(plan, searching, records, budget, cluster, pool, on_change):
    """The real searcher, with this loop in the place of Tune's."""
    searcher = _StoredSearch(plan, searching, records, budget, on_change)
    while (config := searcher.suggest("only")) != searcher.FINISHED:
        attempt_trial(*sent(plan, records), config["number"], Worker())
        searcher.on_trial_complete("only")


@contextmanager
def in_this_process():
    with (
        patch("posetune.runner.work.connect", connect),
        patch("posetune.runner.work.LazyRay.pool"),
        patch("posetune.execution.stages.compute_on_train", compute),
        patch("posetune.execution.tune.run_search", search),
    ):
        yield


def run_here(*arguments, storage):
    with in_this_process():
        return posetune.run(*arguments, storage=storage).results
