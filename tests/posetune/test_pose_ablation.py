"""Pose studies are ablated and compared like any other."""

from pathlib import Path

import pytest

import posetune
from support.checks import assert_mlflow_is_whole
from support.makers import linear_recogniser
from support.without_ray import run_here

STUDY = """
data: rendered
rendered: {people: 20, grid_deg: 45, max_pitch_deg: 0}
split: {test: 0.5, folds: 1, validation: 0.4}
recogniser: {backbone: a.onnx}
poses: {probe_px: 8, tolerance: 0.3}
finetuning: {epochs: 1, learning_rate: 1e-2, precision: float32}
reconstruction: {epochs: 1, precision: float32}
search: {trials: 2, max_poses: 2, reconstruct: true}
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("poses")
    for seed, name in enumerate("ab"):
        linear_recogniser(home / f"{name}.onnx", seed=seed)
    (home / "sets.yaml").write_text(STUDY)
    return home


@pytest.fixture
def run(call, home, monkeypatch):
    monkeypatch.chdir(home)

    def run(name, *overrides):
        arguments = ["sets.yaml", f"name={name}", *overrides]
        results = run_here(*arguments, storage="runs")
        assert_mlflow_is_whole(home / "runs", results)
        page = Path("runs/studies", name, "report.html").read_text(encoding="utf-8")
        assert all(variant in page for variant in results.get("variants", ()))
        assert results["conclusion"] in call("run", *arguments).out
        for command in (["plan", *arguments], ["status", name]):
            assert name in call(*command).out
        return results

    return run


def test_with_training(run):
    variants = "{full: , plain: {reconstruction: none}}"
    results = run("trained", f"ablation={{seeds: 2, variants: {variants}}}")
    full, plain = results["variants"].values()
    assert (full["failed"], plain["failed"], len(results["trials"])) == (0, 0, 8)
    assert plain["changes"] == {"reconstruction": "none"}
    assert plain["against_baseline"]["comparisons"] == 1
    epochs = {(trial["params"]["variant"], trial["epochs"]) for trial in results["trials"]}
    assert {count for name, count in epochs if name == "plain"} == {1}
    assert ("full", 2) in epochs
    assert len(posetune.load("trained").optuna("plain", seed=1).trials) == 2


def test_over_recognisers_without_training(run):
    factors = "ablation={seeds: 1, factors: {recogniser.backbone: [a.onnx, b.onnx]}}"
    results = run("untrained", "search.trials=0", factors)
    first, second = (own["test"]["mean"] for own in results["variants"].values())
    assert results["trials"] == []
    assert first["probes"] == second["probes"] == 20 * 5

    for name in "ab":
        run(name, "search.trials=0", f"recogniser.backbone={name}.onnx")
    compared = posetune.compare("a", "b")["variants"]
    assert [own["test"]["mean"] for own in compared.values()] == [first, second]
    assert compared["b"]["against_baseline"]["over"] == "people"


def test_two_trained_studies_compare_and_one_has_no_second_stage(run):
    studies = {"both": run("both"), "first": run("first", "reconstruction=none")}
    assert "reconstruction" not in studies["first"]["test"]["models"]
    compared = posetune.compare(*studies)["variants"]
    for name, results in studies.items():
        exported = results["test"]["models"][results["model"]["name"]]
        assert compared[name]["test"]["mean"]["rank1"] == exported["mean"]["rank1"]
