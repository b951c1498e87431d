"""The time that a search of the whole network needs to match an expert's script on unseen people.

Each seed has its own split. At any moment, posetune's answer is its best trial on validation. That
answer is refitted, and scored on people that no search saw, as is the script's final answer. Scores
are averaged over the seeds, and posetune has arrived once its average reaches the script's and
stays there. If it never does, the ratio is 0. Both times run from the start of the process.

posetune's trials also whiten, which the script's do not. So the ratio is given with the whitening,
and for the same networks without it.
"""

import tempfile
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import numpy as np

import posetune
from benchmarks.gamma_study import STORAGE, stored
from benchmarks.harness import TINY, sample, since_start, spread
from poseface.location import Location
from posetune.store.studies import StudyStore
from posetune.study.planning import plan_study

SEEDS = range(1 if TINY else 5)
STUDY = str(Path(__file__).with_name("network.yaml"))
FACES = STORAGE / f"heads-{'tiny' if TINY else 300}"
SIZE = ["embedding.epochs=3", "search.trials=2"] * TINY


def overrides(seed):
    return [f"data={FACES}", f"seed={seed}", *SIZE]


@cache
def arm_of(seed):
    return plan_study(STUDY, overrides(seed)).common


def ours(seed, minutes):
    """Each new best trial's settings, with the time. It gets as long as the script took."""
    with tempfile.TemporaryDirectory() as folder:
        # What follows the search is not timed, on either side.
        stop = patch("posetune.study.frontal.arm.FrontalArm.winner", side_effect=InterruptedError)
        with stop, suppress(InterruptedError):
            posetune.run(STUDY, *overrides(seed), f"search.minutes={minutes}", storage=folder)
        trials = StudyStore(Location.of(folder), "network").trials()
        files = sorted(Path(folder).glob("studies/network/trials/*.json"))
        ends = [since_start(file.stat().st_mtime) for file in files]
    answers, best = [], -1
    for moment, trial in sorted(zip(ends, trials, strict=True), key=lambda each: each[0]):
        if trial.state == "complete" and trial.objective > best:
            answers, best = [*answers, (moment, trial.params)], trial.objective
    return {"answers": answers, "trials": len(trials)}


def script(seed):
    from benchmarks.baselines.network import search

    arm = arm_of(seed)
    first = arm.graph.first_stage(arm.pipeline_at(arm.study.settings), 0)
    return search(stored(first.arguments), arm.study.space, arm.trials, seed)


@cache
def unseen_rank1(seed, params):
    """Without the whitening, and with it."""
    import torch

    from poseface.stages.evaluation import validation_score

    arm = arm_of(seed)
    pipeline = arm.pipeline_at(arm.study.at(dict(params))).refitted(1)
    test = arm.graph.test({name: (pipeline, name) for name in pipeline.models[1:]})
    models, people = stored(test.arguments["models"], test.inputs), [arm.graph.split.test]
    found = (validation_score([m], people, how, torch.device("cpu")) for m, how in models.values())
    return np.array([score["rank1"] for score in found])


def score_of(seed, params):
    return unseen_rank1(seed, frozenset(params.items()))


def curve(runs):
    """Each moment at which an answer changes, once every seed has one, with the mean scores."""
    first = max(run["answers"][0][0] for run in runs)
    moments = sorted(moment for run in runs for moment, _ in run["answers"] if moment >= first)

    def score(seed, now):
        return score_of(seed, [own for moment, own in runs[seed]["answers"] if moment <= now][-1])

    return np.array(moments), np.array(
        [np.mean([score(s, now) for s in SEEDS], 0) for now in moments]
    )


def arrival(moments, scores, wanted):
    stays = np.minimum.accumulate(scores[::-1])[::-1] >= wanted
    return moments[stays][0] if stays.any() else np.inf


def measure():
    if not FACES.exists():
        posetune.render(FACES, people=20 if TINY else 300)
    scripts = [sample(partial(script, seed)) for seed in SEEDS]
    seconds = fmean(run["ended"] for run in scripts)
    runs = [sample(partial(ours, seed, seconds / 60)) for seed in SEEDS]
    wanted = np.mean([score_of(seed, scripts[seed]["params"]) for seed in SEEDS], 0)
    moments, scores = curve(runs)
    print(f"  script: seconds {spread([run['ended'] for run in scripts])}; unseen {wanted[0]:.4f}")
    print(f"    with posetune's whitening after it: {wanted[1]:.4f}")
    print(f"  posetune: trials {spread([run['trials'] for run in runs])}")
    ratios = {}
    for name, own in zip(("time_to_quality_unwhitened", "time_to_quality"), scores.T, strict=True):
        print(f"    {name}: " + ", ".join(map("{:.0f} s {:.4f}".format, moments, own)))
        ratios[name] = seconds / arrival(moments, own, wanted[0])
    return ratios
