"""The time that posetune's search needs to match 128 unpruned random trials.

At any moment a search's answer is its best trial on validation. That answer is refitted, and scored
on 90 people that neither search saw. Scores are averaged over the seeds, and posetune has arrived
once its average is at the random search's final one, and stays there. If it never does, the ratio
is 0. Both times run from the start of the process.
"""

from functools import cache, partial
from statistics import fmean

import numpy as np

from benchmarks import gamma_study
from benchmarks.harness import TINY, sample, since_start, spread

SEEDS, RANDOM_TRIALS, OUR_TRIALS = (1, 3, 3) if TINY else (5, 128, 64)
STUDY = f"search.trials={OUR_TRIALS}", "reconstruction.patience=3"
"""Both sides stop a trial early. Only posetune prunes."""


def ours(seed):
    with gamma_study.storage_with_trunks() as storage:
        ended = gamma_study.whole_study(storage, *STUDY, search_seed=seed)
    return answers(ended)


def at_random(*work):
    return answers(gamma_study.loop_alone(*work))


def answers(ended):
    """The winner's pipeline, with the time, whenever the best trial changes."""
    arm, complete, found = gamma_study.planned(*STUDY).common, [], []
    for moment, trial in ended:
        if trial.state == "complete":
            complete.append(trial)
            if (winner := arm.winner(complete, None)).trial is trial:
                found.append((since_start(moment), winner.pipeline))
    epochs = fmean(trial.epochs for _, trial in ended)
    return {"answers": found, "seconds": since_start(ended[-1][0]), "epochs_a_trial": epochs}


@cache
def unseen_rank1(pipeline):
    from poseface.stages.evaluation import validation_score

    graph = gamma_study.planned().graph
    test = graph.test({"answer": (pipeline, pipeline.models[-1])})
    model, scoring = gamma_study.stored(test.arguments["models"]["answer"], test.inputs)
    return validation_score([model], [graph.split.test], scoring)["rank1"]


def curve(runs):
    """Each moment at which an answer changes, once every seed has one, with the mean score."""
    first = max(run["answers"][0][0] for run in runs)
    moments = sorted(moment for run in runs for moment, _ in run["answers"] if moment >= first)

    def score(run, now):
        return unseen_rank1([answer for moment, answer in run["answers"] if moment <= now][-1])

    return np.array(moments), np.array([fmean(score(run, now) for run in runs) for now in moments])


def arrival(moments, scores, wanted):
    stays = np.minimum.accumulate(scores[::-1])[::-1] >= wanted
    return moments[stays][0] if stays.any() else np.inf


def measure():
    inputs, pipeline = gamma_study.trial_inputs(), gamma_study.pipeline(*STUDY)
    runs = {"posetune": [], "random": []}
    for seed in range(1, SEEDS + 1):
        points = gamma_study.random_points(RANDOM_TRIALS, seed)
        runs["posetune"].append(sample(partial(ours, seed)))
        runs["random"].append(sample(partial(at_random, inputs, pipeline.second, points)))
    curves = {name: curve(own) for name, own in runs.items()}
    wanted = curves["random"][1][-1]
    start = unseen_rank1(pipeline.refitted(epochs=0))
    print(f"  without reconstruction: unseen_rank1 {start:.4f}")
    for name, own in runs.items():
        columns = {
            key: [run[key] for run in own] for key in ("seconds", "epochs_a_trial", "peak_gb")
        }
        columns["unseen_rank1"] = [unseen_rank1(run["answers"][-1][1]) for run in own]
        print(f"  {name}: " + "; ".join(f"{key} {spread(each)}" for key, each in columns.items()))
        print("    mean by time: " + ", ".join(map("{:.0f} s {:.4f}".format, *curves[name])))
        print(f"    at {wanted:.4f} from {arrival(*curves[name], wanted):.0f} s")
    budget = fmean(run["seconds"] for run in runs["random"])
    return {"time_to_quality": budget / arrival(*curves["posetune"], wanted)}
