"""A whole pose study: gallery sets, tables, and a search over training sets and γ."""

import json

import pyarrow.parquet as pq

from support.checks import assert_mlflow_is_whole, outcomes
from support.makers import linear_recogniser
from support.processes import posetune, run_study
from support.without_ray import run_here

STUDY = """
data: rendered
rendered: {people: 20, grid_deg: 45, max_pitch_deg: 0}
split: {test: 0.5, folds: 2}
recogniser: {backbone: model.onnx}
poses: {probe_px: 8, tolerance: 0.3}
finetuning: {epochs: 2, learning_rate: 1e-2}
reconstruction: {epochs: 2, gamma_self: {loguniform: [1e-5, 1]}}
search: {trials: 5, max_poses: 3, random_trials: 3}
tables:
  - label: <script>
    training: gallery
    rows: [{gallery: "0, 45", mirrors: true, training_mirrors: true}, {gallery: "-45..45"}]
    columns: [{probes: bins}]
"""


def test_a_pose_study_runs_extends_and_trains_no_set_twice(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    linear_recogniser(tmp_path / "model.onnx")
    (tmp_path / "sets.yaml").write_text(STUDY)
    first = run_here("sets.yaml", storage="runs")
    more = ["sets.yaml", "search.trials=12"]
    printed = posetune("run", *more, cwd=tmp_path).stdout
    results = run_study(*more, storage="runs", cwd=tmp_path)
    assert results["conclusion"] in printed
    assert results["stages"]["computed"] == 0
    assert outcomes(results)[:5] == outcomes(first)
    assert {trial["state"] for trial in results["trials"]} == {"complete"}
    assert {trial["epochs"] for trial in results["trials"]} == {1, 3}
    assert_mlflow_is_whole(tmp_path / "runs", results)

    params = [trial["params"] for trial in results["trials"]]
    assert [each["size"] for each in params[:2]] == [5, 1]
    stored = [json.loads(f.read_text())["title"] for f in tmp_path.glob("runs/stages/*/stage.json")]
    folds = [title for title in stored if title.startswith("fine-tuning") and "fold" in title]
    assert len(folds) == 2 * len({(each["poses"], each["mirror"]) for each in params})

    assert results["gallery"]["tested"] == {"people": 10, "how": "test people"}
    cells = results["tables"][0]["rows"][0]["cells"]
    assert [cell and cell["probes"] for cell in cells] == [10, None, 10, 10, 10, None, 10]
    folder = tmp_path / "runs/studies/sets"
    assert pq.read_table(folder / "trials.parquet")["poses"].to_pylist() == [
        p["poses"] for p in params
    ]
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert "<script" not in page
