"""The same unpruned five-fold trials: in posetune, in an expert's script, and in the bare loop.

Times run from the start of the process to the end of its last trial. `whole_seconds` adds what only
posetune does: the refit, the test, the export and the report.
"""

import time
from functools import partial

from benchmarks import gamma_study
from benchmarks.harness import TINY, least_of, side_by_side, since_start

TRIALS = 3 if TINY else 64


def figures(ended):
    """The warm rate leaves out the first trials, which load code and features."""
    (first, _), (last, _) = ended[warm_up := len(ended) // 8], ended[-1]
    return {
        "seconds": since_start(last),
        "warm_trials_a_minute": 60 * (len(ended) - 1 - warm_up) / (last - first),
        "best_rank1": max(trial.score["rank1"] for _, trial in ended),
    }


def ours(trials, *overrides):
    with gamma_study.storage_with_trunks() as storage:
        search = f"search={{trials: {trials}, random_trials: {trials}, prune: false}}"
        found = figures(gamma_study.whole_study(storage, search, *overrides))
        return found | {"whole_seconds": since_start(time.time())}


def alone(*work):
    return figures(gamma_study.loop_alone(*work))


def on_tune(name, *work):
    from benchmarks.baselines import tune

    return getattr(tune, name)(*work)


def work(trials, *overrides):
    settings = gamma_study.pipeline(*overrides).second
    return gamma_study.trial_inputs(), settings, gamma_study.random_points(trials)


def compare(precision):
    print(f" {precision}")
    same = work(TRIALS, stated := f"reconstruction.precision={precision}")
    posetune, expert, loop = side_by_side(
        {
            "posetune": partial(ours, TRIALS, stated),
            "expert": partial(on_tune, "expert", *same),
            "loop alone": partial(alone, *same),
        }
    ).values()
    return {
        "search_vs_expert": expert["seconds"] / posetune["seconds"],
        "search_efficiency": loop["seconds"] / posetune["seconds"],
        "search_efficiency_warm": posetune["warm_trials_a_minute"] / loop["warm_trials_a_minute"],
    }


def measure():
    """Where the processor lacks bfloat16, nobody would choose it, so it is left out."""
    from poseface.training.worker import Worker
    from posetune.execution.work import precision_used

    fastest = precision_used("auto", Worker())
    return least_of({own: compare(own) for own in dict.fromkeys((fastest, "float32"))})
