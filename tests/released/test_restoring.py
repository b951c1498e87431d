"""Running commit 85b574d's finished studies again restores them, and trains nothing."""

import shutil
from pathlib import Path

import pytest

import posetune
from support.checks import assert_mlflow_is_whole, outcomes
from support.makers import linear_recogniser
from support.released import unpack

KEPT = ("model.onnx", "probes.parquet")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(unpack(tmp_path / "moved"))
    monkeypatch.setattr("posetune.runner.work.connect", None)


@pytest.mark.parametrize("name", ["search", "ablation", "poses"])
def test_its_files_and_mlflow_runs_come_back(name):
    first, folder = posetune.load(name).results, Path("runs/studies", name)
    kept = {file: file.read_bytes() for file in map(folder.joinpath, KEPT) if file.exists()}
    for file in (Path("runs/mlflow.db"), folder / "report.html", *kept):
        file.unlink()
    shutil.rmtree("runs/mlflow-artifacts")
    again = posetune.run(f"{name}.yaml").results
    assert (outcomes(again), again["test"]) == (outcomes(first), first["test"])
    assert {file: file.read_bytes() for file in kept} == kept
    assert "<h2" in (folder / "report.html").read_text(encoding="utf-8")
    assert_mlflow_is_whole(Path("runs").resolve(), again)

    written = (folder / "results.json").stat().st_mtime_ns
    assert posetune.run(f"{name}.yaml").results == again
    assert (folder / "results.json").stat().st_mtime_ns == written


def test_what_cannot_come_back_is_named(capsys):
    Path("runs/studies/search/probes.parquet").unlink()
    shutil.rmtree("runs/stages")
    posetune.run("search.yaml")
    assert "could not be restored: probes.parquet" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("search", "embedding.epochs=3"),
        ("search", "embedding.weight_decay=0.1"),
        ("search", "rendered.people=21"),
        ("search", "search.trials=5"),
        ("ablation", "ablation.seeds=3"),
        ("ablation", "ablation.variants.full={embedding.epochs: 1}"),
        ("poses", "poses.probe_px=16"),
        ("poses", "recogniser.backbone=other.onnx"),
    ],
)
def test_other_settings_are_refused(name, change):
    linear_recogniser("other.onnx", seed=1)
    with pytest.raises(posetune.InputError, match="was run differently"):
        posetune.run(f"{name}.yaml", change)
