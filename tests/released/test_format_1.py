"""All that commit 85b574d stored must go on opening, wherever it has been moved to."""

import json
import shutil
from pathlib import Path
from urllib.request import urlopen

import pytest

import posetune
from support.processes import POSETUNE, free_port, started, wait_until
from support.released import unpack


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(unpack(tmp_path / "moved"))


@pytest.mark.parametrize(
    ("name", "kind", "trials", "said"),
    [
        ("search", "reconstruction", 4, "+0.000 [-0.160, +0.160]"),
        ("ablation", "ablation", 6, "Inconclusive against plain: full (+0.000)"),
        ("poses", "poses", 5, "rank-1 is 0.300 against 0.433"),
    ],
)
def test_load(name, kind, trials, said):
    study = posetune.load(name)
    assert (study.results["kind"], study.results["versions"]["torch"]) == (kind, "2.14.1")
    assert said in study.conclusion
    assert study.trials["number"].to_pylist() == list(range(trials))
    assert Path(study.report).is_file()
    assert Path(study.model).is_file()


def test_optuna():
    search = posetune.load("search").optuna()
    assert len(search.trials) == 4
    assert search.best_params == {"reconstruction.gamma_self": 0.004764274139651653}
    ablation = posetune.load("ablation")
    assert [len(ablation.optuna(name, seed=1).trials) for name in ("plain", "full")] == [1, 2]
    assert posetune.load("poses").optuna().trials[1].values == pytest.approx([1, 0.5], abs=1e-3)


def test_status():
    found = {
        each["name"]: (each["state"], each["best"]["number"], each["best"]["score"])
        for each in posetune.status()
    }
    assert found == {
        "ablation": ("finished", 0, 0),
        "poses": ("finished", 1, 0.5),
        "search": ("finished", 0, 0),
    }
    stored = [sum(stage["stored"] for stage in each["stages"]) for each in posetune.status()]
    assert stored == [31, 33, 13]


def test_compare():
    found = posetune.compare("search", "ablation")["variants"]
    rank1 = {name: each["test"]["mean"]["rank1"] for name, each in found.items()}
    assert rank1 == {"search": 0.2, "ablation/plain": 0, "ablation/full": 0}
    assert found["ablation/full"]["against_baseline"]["gain"] == pytest.approx(-0.2)


def test_clean():
    assert posetune.clean(confirm=lambda _: True) == []
    shutil.rmtree("runs/studies/poses")
    assert len(posetune.clean(confirm=lambda _: True)) == 33
    assert all(stage["stored"] for each in posetune.status() for stage in each["stages"])


def test_ui():
    study, port = posetune.load("search"), free_port()
    run, server = study.results["mlflow_run_id"], f"http://127.0.0.1:{port}"
    with started([*POSETUNE, "ui", "--port", port]) as ui:
        wait_until(lambda: urlopen(f"{server}/health"), ui)
        found = json.load(urlopen(f"{server}/api/2.0/mlflow/runs/get?run_id={run}"))["run"]
        report = urlopen(f"{server}/get-artifact?run_uuid={run}&path=report.html").read()
    assert found["info"]["artifact_uri"].startswith(str(Path.cwd()))
    assert report == Path(study.report).read_bytes()


def test_a_face_table_and_embeddings():
    audit = posetune.audit("faces")
    assert (audit["faces"], audit["people"], audit["leaks"]) == (60, 6, [])
    frontier = posetune.poses("gallery.parquet", "probes.parquet")["frontier"]
    assert [round(30 * step["rank1"]) for step in frontier] == [19, 22, 23, 22, 23]
    assert frontier[1]["text"] == "yaw -45, 0 pitch 0"
