"""Finished studies from made-up trials, without training."""

from types import SimpleNamespace

import pyarrow as pa

from poseface.data.writing import write_parquet
from posetune.report import results as search
from posetune.report.ablation import results as ablation
from posetune.report.ablation.page import ablation_files
from posetune.report.outputs import Files, common_files, common_results
from posetune.report.page import reconstruction_files
from posetune.store.studies import StudyStore
from posetune.study.choice import choose_model, find_winner
from posetune.study.graph import MODELS
from posetune.study.planning import plan_study
from posetune.tracking.tracker import Tracker
from support.makers import history, linear_recogniser, trial

UNTRAINED = history(0.1)[0]["score"]


def searched(storage, overrides, trials):
    plan = plan_study("demo", overrides)
    winner, choice = find_winner(plan.study, trials), choose_model(trials, UNTRAINED)
    protocols, test = [{model: {} for model in MODELS}], _tested(plan, storage / "test")
    outcome = search.Outcome(winner, UNTRAINED, choice, test, protocols, looks=1)
    results = search.collect_results(plan, outcome) | {"importance": {}}
    return _finished(plan, storage, trials, results, lambda r: Files(reconstruction_files(r)))


def ablated(storage, variants):
    """`variants` is as in a study file. Each names one more test person than the one before."""
    overrides = ["name=ablation", "rendered.people=50", "reconstruction={}", "ablation.seeds=1"]
    plan = plan_study("demo", [*overrides, f"ablation.variants={variants}"])
    trials, tested = [], {}
    for number, arm in enumerate(plan.arms):
        trials.append(trial(number, 0.5, 0.6, params=arm._asdict()))
        winner = find_winner(plan.arm(arm).study, [trials[-1].with_(params={})])
        test = _tested(plan, storage / f"test-{number}", more_hits=number)
        tested[arm] = ablation.Tested(winner, test, [{model: {} for model in MODELS}])
    choice = choose_model(trials[:1], UNTRAINED)
    results = ablation.collect_results(plan, tested, {}, plan.arms[0], choice, looks=1)
    maps = {model: [[0, 0], [1, 1]] for model in MODELS[1:]}
    pictures = {"person": [0, 1], "yaw_deg": [0, 45], "maps": maps, "failures": []}
    return _finished(plan, storage, trials, results, lambda r: ablation_files(r, pictures))


def _tested(plan, folder, more_hits=0):
    """Each model names one more test person than the one before."""
    names = plan.graph.split.test
    margins = {
        model: [float(row <= place + more_hits) for row in range(len(names))]
        for place, model in enumerate(MODELS)
    }
    probes = {"identity": names, "bin_deg": [45] * len(names)}
    write_parquet(pa.table(probes | margins), folder / "probes.parquet")
    return folder


def _finished(plan, storage, trials, results, own_files):
    records = StudyStore(storage, plan.study.settings.name)
    linear_recogniser(f"{storage}/model.onnx")
    with (tracker := Tracker(plan, records, "id")).following():
        for each in trials:
            records.save(each)
            tracker.watch_trial(each.number)
        results |= common_results(plan, trials, tracker.run_ids())
        own, common = own_files(results), common_files(results, storage)
        tracker.write_results("basis", results, own.shared | common)
    files = own.shared | own.private | common
    return SimpleNamespace(results=results, files=files, shared=own.shared, tracker=tracker)
