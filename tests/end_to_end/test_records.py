"""What running a finished study again does to its records, and what MLflow gets of them."""

import json
from pathlib import Path

import numpy as np
import pytest

import posetune
from poseface.data.face import Face
from poseface.data.writing import write_table
from poseface.location import Location
from posetune.execution.trials import attempt_trial
from posetune.versions import versions
from support.checks import assert_mlflow_is_whole, outcomes
from support.released import unpack
from support.without_ray import run_here


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """The released studies' files serve as small studies of each kind."""
    monkeypatch.chdir(unpack(tmp_path))


@pytest.mark.parametrize(
    ("name", "deleted"), [("search", [0, 2]), ("ablation", [0, 1, 4]), ("poses", [1, 3])]
)
def test_deleted_records_are_made_again_as_they_were(name, deleted, monkeypatch):
    first = run_here(f"{name}.yaml", storage="new")
    folder = Path("new/studies", name)
    stages = [json.loads(file.read_text()) for file in Path("new").glob("stages/*/stage.json")]
    assert {stage["versions"]["torch"] for stage in stages} == {first["versions"]["torch"]}
    assert {stage["precision"] for stage in stages} <= {"float32", "bfloat16"}

    with monkeypatch.context() as upgraded:
        upgraded.setitem(versions(), "torch", "99")
        assert run_here(f"{name}.yaml", storage="new")["versions"] == first["versions"]
        for file in ("study.json", "activity.json", *(f"trials/{n:06}.json" for n in deleted)):
            (folder / file).unlink()
        again = run_here(f"{name}.yaml", storage="new")
    assert outcomes(again) == outcomes(first)
    assert again["versions"]["torch"] == f"{first['versions']['torch']}, 99"
    assert again["mlflow_run_id"] == first["mlflow_run_id"]
    new_runs = [
        a["number"] for a, b in zip(again["trials"], first["trials"], strict=True) if a != b
    ]
    assert new_runs == deleted
    assert_mlflow_is_whole(Path("new").resolve(), again)
    assert posetune.clean(storage="new", confirm=bool) == []
    assert posetune.status(storage="new")[0]["best"]["number"] == again["best"]["number"]


def test_mlflow_gets_no_photos_path_and_records_have_the_precision_used(monkeypatch):
    random = np.random.default_rng(0)
    photos = random.integers(256, size=(20, 2, 32, 32, 3), dtype=np.uint8)
    photos[19, 0] = photos[0, 0]
    faces = (
        Face(
            f"p{n}",
            photos[n, turned],
            45 * turned,
            0,
            source=f"Jo Secret/{n}-{turned}.png",
            split="test" if n < 8 else "train",
        )
        for n in range(20)
        for turned in (0, 1)
    )
    write_table(faces, Location.of("leaky"))

    def first_fails(plan, records, number, worker):
        if number:
            return attempt_trial(plan, records, number, worker)
        return records.save(
            records.trial(0).with_(state="failed", error="KeyError: Jo Secret/1-0.png")
        )

    monkeypatch.setattr("support.without_ray.attempt_trial", first_fails)
    changes = ["data=leaky", "audit.leaks=drop", "reconstruction.precision=bfloat16"]
    results = run_here("search.yaml", *changes, "search.trials=2", storage="new")
    assert results["audit"]["leaks_dropped"][0]["held_out"]["source"] == "Jo Secret/0-0.png"
    assert results["trials"][0]["error"] == "KeyError: Jo Secret/1-0.png"
    assert "Secret" in Path("new/studies/search/report.html").read_text(encoding="utf-8")
    logged = [Path("new/mlflow.db"), *Path("new/mlflow-artifacts").rglob("*.*")]
    assert {"results.json", "report.html", "trial.json"} <= {file.name for file in logged}
    assert [file for file in logged if b"Secret" in file.read_bytes()] == []

    def precision(pattern):
        return {json.loads(file.read_text())["precision"] for file in Path("new").glob(pattern)}

    assert precision("*/*/trials/000001.json") == precision("*/refit-*/stage.json") == {"bfloat16"}
    assert precision("*/embedding-*/stage.json") == precision("*/test-*/stage.json") == {"float32"}
