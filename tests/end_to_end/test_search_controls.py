"""A search's objectives, budgets, pruning and exports, on small studies."""

import json
import shutil
from contextlib import chdir

import numpy as np
import onnxruntime
import pytest
import safetensors.torch
import torch

import posetune
from poseface.errors import InputError
from posetune.execution.trials import attempt_trial
from support.checks import assert_mlflow_is_whole, runs_of
from support.makers import linear_recogniser
from support.processes import TINY
from support.without_ray import in_this_process, run_here

FROZEN = ["embedding={backbone: model.onnx, epochs: 2}", "reconstruction.method=whitening"]
METRIC = """
import numpy as np

def spread(labels, embeddings):
    assert len(labels["identity"]) == len(embeddings)
    return float(-np.abs(embeddings).mean())
"""


@pytest.fixture(scope="module", autouse=True)
def home(tmp_path_factory, heads):
    with chdir(home := tmp_path_factory.mktemp("controls")):
        linear_recogniser("model.onnx")
        shutil.copytree(str(heads), "faces")
        (home / "my_objective.py").write_text(METRIC)
        yield home


def run(name, *overrides):
    return run_here("demo", "data=faces", *TINY, *overrides, f"name={name}", storage="runs")


def embeddings(folder, side):
    images = np.random.default_rng(0).uniform(-1, 1, (3, 3, side, side)).astype(np.float32)
    session = onnxruntime.InferenceSession(f"{folder}/model.onnx")
    (expected,) = session.run(None, {session.get_inputs()[0].name: images})
    with torch.no_grad():
        found = posetune.load_model(folder)(torch.from_numpy(images)).numpy()
    np.testing.assert_allclose(found, expected, atol=1e-3 * np.abs(expected).max())
    return expected


def race(name, *overrides):
    space = ["embedding.learning_rate={loguniform: [1e-7, 1e-2]}", "embedding.epochs=6"]
    return run(
        name,
        *space,
        "reconstruction.method=whitening",
        "search={trials: 7, prune_after_epochs: 1}",
        *overrides,
    )


@pytest.fixture(scope="module")
def raced():
    return race("raced")


def test_a_poor_network_costs_a_fraction_of_one_backbone():
    # Among so few people rank-1 is mostly tied, and a tie prunes nothing.
    raced = race("untied", "search.objective=my_objective:spread")
    first, *others = raced["trials"]
    assert (first["params"]["embedding.learning_rate"], first["state"]) == (3e-4, "complete")
    cost = {
        state: {t["network_epochs"] for t in others if t["state"] == state}
        for state in ("pruned", "complete")
    }
    assert 2 in cost["pruned"] <= {2, 6}
    assert cost["complete"] <= {12}
    assert raced["trials"][raced["best"]["number"]]["state"] == "complete"


def test_mlflow_holds_a_pruned_network_as_ended(home):
    at_once = ["search.prune=optuna.pruners:ThresholdPruner", "search.prune_args={lower: 2}"]
    raced = race("pruned-at-once", *at_once, "search.trials=2")
    assert_mlflow_is_whole(home / "runs", raced)
    _, runs = runs_of(home / "runs", raced)
    cut_short = [run for run in runs if run.data.tags.get("state") == "pruned"]
    assert {run.data.tags["kind"] for run in cut_short} == {"trial", "embedding"}


def test_the_gain_is_against_the_first_stage_at_its_starting_settings(raced):
    plain = run("plain", "embedding.epochs=6", "reconstruction=none")
    gain, models = raced["search_gain"], raced["test"]["models"]
    assert gain["start"] == plain["test"]["models"]["embedding"]["mean"]["rank1"]
    assert gain["exported"] == models[raced["model"]["name"]]["mean"]["rank1"]
    assert gain["gain"] == pytest.approx(gain["exported"] - gain["start"])
    assert plain["test"]["looks"] == raced["test"]["looks"] + 1
    assert "raced" in plain["test"]["also_used_by"]


def test_any_trial_exports_and_loads_as_torch(raced, home):
    pruned = next(t["number"] for t in raced["trials"] if t["state"] == "pruned")
    with in_this_process():
        files = posetune.export("raced", out="chosen")
        posetune.export("raced", out="pruned", trial=pruned)
        posetune.export("raced", out="everyone", trial=pruned, everyone=True)
    assert (home / "chosen/model.onnx").read_bytes() == (
        home / "runs/studies/raced/model.onnx"
    ).read_bytes()
    assert len({embeddings(name, 24).tobytes() for name in ("chosen", "pruned", "everyone")}) == 3
    assert not [
        n for n in safetensors.torch.load_file("pruned/model.safetensors") if "classif" in n
    ]
    assert "posetune.load_model" in files["model.safetensors"]["load"]
    with pytest.raises(InputError, match="already holds a model"):
        posetune.export("raced", out="chosen")
    with pytest.raises(InputError, match="no trial 99"):
        posetune.export("raced", out="none", trial=99)


def test_the_saved_study_runs_from_anywhere_and_finds_everything_stored(raced, home, tmp_path):
    with chdir(tmp_path):
        again = run_here(home / "runs/studies/raced/study.yaml", storage=home / "runs")
    assert (again["stages"]["computed"], again["best"]) == (0, raced["best"])


@pytest.mark.parametrize("objective", ["tar@far=0.1", "my_objective:spread"])
def test_the_objective_is_what_is_chosen_by_and_reported(objective, home):
    name = objective[:2]
    results = run(name, *FROZEN, f"search.objective={objective}")
    records = [
        json.loads(f.read_text()) for f in sorted(home.glob(f"runs/studies/{name}/trials/*"))
    ]
    values = [record["history"][1]["score"]["objective"] for record in records]
    assert [trial["score"] for trial in results["trials"]] == values
    assert (results["objective"], results["best"]["score"]) == (objective, max(values))
    gain = results["search_gain"]
    assert gain["gain"] == pytest.approx(gain["exported"] - gain["start"])
    assert gain["low"] <= gain["gain"] <= gain["high"]
    assert gain["start"] != results["test"]["models"]["untrained"]["mean"]["rank1"]


def test_a_second_objective_gives_a_pareto_front():
    space = ["embedding.width={choice: [0.0625, 0.125, 0.25]}", "reconstruction=none"]
    results = run("front", *space, "search.objective=[rank1, parameters]")
    trials = sorted(results["trials"], key=lambda trial: trial["cost"])
    assert [trial["params"]["embedding.width"] for trial in trials] == [0.0625, 0.125, 0.25]
    unbeaten = [t for n, t in enumerate(trials) if all(o["score"] < t["score"] for o in trials[:n])]
    assert results["pareto"]["trials"] == [trial["number"] for trial in unbeaten]
    assert len(posetune.load("front").optuna().directions) == 2


def test_behind_a_frozen_recogniser_everyone_is_tested_once(home):
    overrides = [*FROZEN, "split.outer=auto", "embedding.symmetric=true"]
    results = run("outer", *overrides)
    assert (results["outer"]["folds"], results["search_gain"]["people"]) == (4, 16)
    assert (len(results["trials"]), len(results["test"]["people"])) == (4, 4)
    assert results["search_gain"]["against"] == "start"  # Without the mirror, as it came.
    assert_mlflow_is_whole(home / "runs", results)
    assert run("outer", *overrides)["stages"]["computed"] == 0
    planned = [posetune.plan("demo", "data=faces", *TINY, *own) for own in (FROZEN, overrides)]
    assert planned[0]["detectable_gain"] > 2 * planned[1]["detectable_gain"]
    assert "split.outer=true tests all 16" in planned[0]["power"]["advice"][0]
    with in_this_process():
        posetune.export("outer", out="frozen", trial=1)
    assert embeddings("frozen", 16).shape == (3, 24)


def test_an_interrupted_study_shows_its_trials_and_finishes_with_them(monkeypatch):
    def third_is_interrupted(plan, records, number, worker):
        if number == 2:
            raise KeyboardInterrupt
        attempt_trial(plan, records, number, worker)

    with monkeypatch.context() as patched:
        patched.setattr("support.without_ray.attempt_trial", third_is_interrupted)
        with pytest.raises(KeyboardInterrupt):
            run("cut", *FROZEN)
    states = ["complete", "complete", "running"]
    assert posetune.load("cut").trials["state"].to_pylist() == states
    assert len(posetune.load("cut").optuna().trials) == 3
    assert [trial["state"] for trial in posetune.status("cut")[0]["trial_list"]] == states
    with in_this_process():
        assert len(posetune.finish("cut").results["trials"]) == 2
    assert len(run("cut", *FROZEN)["trials"]) == 2
    assert len(run("cut", *FROZEN, "search.trials=5")["trials"]) == 5


def test_minutes_end_a_search_and_are_not_given_again_on_a_resume():
    trials = len(run("timed", *FROZEN, "search={minutes: 0.01}")["trials"])
    assert 1 <= trials < 1000
    assert len(run("timed", *FROZEN, "search={minutes: 0.01}")["trials"]) == trials


def test_a_study_starts_from_anothers_best_trial_unless_that_saw_its_test_people():
    earlier = run("earlier", *FROZEN)
    later = run("later", *FROZEN, "search.start_from=earlier")
    assert earlier["best"]["params"] in [trial["params"] for trial in later["trials"][:2]]
    with pytest.raises(InputError, match=r"chose its trials on . of this study's test people"):
        run("leaky", *FROZEN, "search.start_from=earlier", "seed=1")
