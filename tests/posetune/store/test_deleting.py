import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from mlflow import MlflowClient

import posetune
from poseface.location import Location
from posetune.store import deleting
from posetune.store.cache import cached
from posetune.store.studies import StudyStore
from posetune.tracking.database import open_client
from support.checks import runs_of
from support.processes import posetune as command
from support.released import unpack


@pytest.fixture
def runs(tmp_path, monkeypatch):
    monkeypatch.setenv("POSETUNE_CACHE", str(tmp_path / "node"))
    monkeypatch.chdir(unpack(tmp_path / "home"))
    return Path("runs").resolve()


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def keys(name):
    return {stage["key"] for stage in posetune.status(name)[0]["stages"]}


def test_it_shows_first_and_then_leaves_no_trace_of_the_study_and_all_of_the_others(runs):
    results, own = posetune.load("ablation").results, keys("ablation")
    shared, others = own & keys("search"), keys("search") | keys("poses")
    for key in (min(own - others), min(shared)):
        with cached(f"{key}-attempt", lambda copy: copy.write_bytes(b"features")):
            pass
    before = contents(runs)
    shown = command("delete", "ablation", stdin=subprocess.DEVNULL).stdout
    assert shown.count("It is also used by search.") == len(shared) > 0
    assert contents(runs) == before

    command("delete", "ablation", "--yes")
    assert {folder.name for folder in runs.glob("stages/*")} == others
    assert [copy.name for copy in runs.parents[1].glob("node/*/*-attempt") if copy.is_dir()] == [
        f"{min(shared)}-attempt"
    ]
    ids = [results["mlflow_run_id"], *(trial["mlflow_run_id"] for trial in results["trials"])]
    for file, content in contents(runs).items():
        for trace in (*ids, "ablation", "Inconclusive against plain"):
            assert trace.encode() not in bytes(file.relative_to(runs)) + content
        assert file.name == "mlflow.db" or content == before[file]
    assert len(list(runs.glob("mlflow-artifacts/models/*"))) == 2
    with closing(sqlite3.connect(runs / "mlflow.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert len(runs_of(runs, {"name": "search"})[1]) == 1 + 4 + 13
    with pytest.raises(posetune.InputError, match="no study ablation"):
        posetune.delete("ablation", confirm=bool)


def test_deleting_every_study_of_a_copy_empties_it_and_spares_the_original(runs):
    open_client(f"sqlite:///{runs}/mlflow.db", Location.of(runs))
    before, copy = contents(runs), shutil.copytree(runs, runs.with_name("copy"))
    for name in ("search", "ablation", "poses"):
        posetune.delete(name, storage=copy, confirm=bool)
    assert list(contents(copy)) == [copy / "mlflow.db"]
    assert contents(runs) == before


def test_it_finishes_what_was_deleted_by_hand(runs):
    own, client = keys("poses"), MlflowClient(f"sqlite:///{runs}/mlflow.db")
    shutil.rmtree(runs / "studies/poses")
    client.delete_experiment(client.get_experiment_by_name("poses").experiment_id)
    posetune.delete("poses", confirm=bool)
    assert own.isdisjoint(folder.name for folder in runs.glob("stages/*"))
    logged = [json.loads(f.read_text())["name"] for f in runs.glob("mlflow-a*/*/*/results.json")]
    assert sorted(logged) == ["ablation", "search"]
    assert b"Photograph 1 pose" not in (runs / "mlflow.db").read_bytes()


def test_it_can_be_repeated_after_an_interruption(runs, monkeypatch):
    own = keys("poses")
    with monkeypatch.context() as failing:
        failing.setattr(deleting, "remove", lambda place: place.read_bytes())
        with pytest.raises(OSError, match="stages"):
            posetune.delete("poses", confirm=bool)
    posetune.delete("poses", confirm=bool)
    assert own.isdisjoint(folder.name for folder in runs.glob("stages/*"))
    assert not (runs / "studies/poses").exists()


def test_a_running_study_and_a_path_are_refused(runs):
    records = StudyStore(Location.of(runs), "search")
    definition = (records.folder / "study.json").read_json()["definition"]
    with records.opened(definition), pytest.raises(posetune.InputError, match="running"):
        posetune.delete("search", confirm=pytest.fail)
    for name in ("..", "", "search/trials"):
        with pytest.raises(posetune.InputError, match="no study's name"):
            posetune.delete(name, confirm=pytest.fail)
