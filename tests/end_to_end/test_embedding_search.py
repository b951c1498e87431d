"""Trials that differ in the embedding, behind a frozen recogniser, with a second source of data."""

import json

from support.checks import assert_mlflow_is_whole
from support.makers import linear_recogniser, noise_table
from support.processes import TINY, posetune, run_study


def test_each_trunk_trains_once_and_a_diverging_one_fails_only_its_trials(heads, tmp_path):
    linear_recogniser(tmp_path / "model.onnx")
    noise_table(tmp_path / "other", people=3)
    results = run_study(
        "demo",
        *TINY,
        f"data=[other, {heads}]",
        "embedding.backbone=model.onnx",
        "embedding.learning_rate={choice: [1e-3, 1e30]}",
        "search={trials: 4, random_trials: 4}",
        storage="runs",
        cwd=tmp_path,
    )
    by_rate = {(t["params"]["embedding.learning_rate"], t["state"]) for t in results["trials"]}
    assert by_rate == {(1e-3, "complete"), (1e30, "failed")}
    assert all("not finite" in t["error"] for t in results["trials"] if t["state"] == "failed")
    assert results["best"]["params"]["embedding.learning_rate"] == 1e-3
    stored = [json.loads(file.read_text()) for file in tmp_path.glob("runs/stages/*/stage.json")]
    assert sum(stage["title"].startswith("embedding") for stage in stored) == 3
    assert sum(stage["title"] == "backbone features, training faces" for stage in stored) == 1
    assert results["stages"] == {"computed": len(stored), "reused": 0}
    assert_mlflow_is_whole(tmp_path / "runs", results)


def test_a_search_in_which_every_trial_fails_says_why(heads, tmp_path):
    arguments = ["demo", f"data={heads}", *TINY, "reconstruction.learning_rate=1e30"]
    arguments.append("reconstruction.method=reconstruction")
    errors = posetune("run", *arguments, "--storage", tmp_path, expect=1).stderr
    assert "Every trial failed. The first, trial 0: DivergedError" in errors
    assert "Traceback" not in errors
    assert not (tmp_path / "studies/demo/results.json").exists()
