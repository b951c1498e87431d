import shutil

import pytest
from mlflow import MlflowClient

from posetune.store.studies import StudyStore
from posetune.study.planning import plan_study
from posetune.tracking.database import open_client
from posetune.tracking.server import default_uri
from posetune.tracking.tracker import Tracker
from support.checks import runs_of
from support.makers import trial
from support.processes import free_port
from support.reports import searched

PLAN = plan_study("demo", ["rendered.people=20"])


def follow(records):
    tracker = Tracker(PLAN.study, PLAN.sources, records, "id")
    with tracker.following():
        tracker.watch_trial(0)
        return tracker.run_ids()


def test_an_interrupted_trial_has_one_run_and_each_epoch_once(folder):
    records, params = StudyStore(folder, "demo"), {"reconstruction.gamma_self": 0.01}
    records.save(trial(0, 0.1, 0.4, state="running", params=params))
    run_id = follow(records)["trial-0"]
    client = MlflowClient(f"sqlite:///{folder}/mlflow.db")
    assert client.get_run(run_id).info.status == "KILLED"

    records.save(trial(0, 0.1, 0.4, 0.5, 0.3, state="pruned", params=params))
    assert follow(records)["trial-0"] == follow(records)["trial-0"] == run_id
    curve = client.get_metric_history(run_id, "validation/rank1")
    assert [(point.step, point.value) for point in curve] == list(enumerate([0.1, 0.4, 0.5, 0.3]))
    run = client.get_run(run_id)
    assert (run.info.status, run.data.tags["state"]) == ("FINISHED", "pruned")
    used = {name: value for name, value in run.data.params.items() if value != "unused"}
    assert used == {"gamma_self": "0.01", "Log10 gamma_self": "-2"}
    assert {"alpha", "Log10 alpha"} < run.data.params.keys()  # Or MLflow would make values up.
    # What the compare view opens on.
    assert next(iter(run.data.metrics.items())) == ("best_validation_rank1", 0.5)

    client.delete_experiment(run.info.experiment_id)
    assert follow(records)["trial-0"] != run_id
    assert client.get_run(run_id).info.lifecycle_stage == "deleted"


@pytest.mark.parametrize("state", ["running", "complete"])
def test_a_trial_that_is_made_again_gets_a_new_run(folder, state):
    (records := StudyStore(folder, "demo")).save(trial(0, 0.1, 0.4, state=state))
    follow(records)
    records.save(trial(0, 0.1, 0.7, started=2e9))
    run_id = follow(records)["trial-0"]
    _, runs = runs_of(folder, {"name": "demo"})
    (run,) = [run for run in runs if run.data.tags["kind"] == "trial"]
    assert (run.info.run_id, run.data.metrics["validation/rank1"]) == (run_id, 0.7)


@pytest.mark.parametrize("name", ["a%20b", "a?b", "a#b c", "é;%"])
def test_any_path_holds_all_of_its_mlflow(folder, name):
    (records := StudyStore(folder / name, "demo")).save(trial(0, 0.1, 0.4))
    run_id = follow(records)["trial-0"]
    files = {"mlflow.db", f"mlflow-artifacts/{run_id}/artifacts/trial.json"}
    assert set(folder.sizes()) == {
        f"{name}/{f}" for f in (*files, "studies/demo/trials/000000.json")
    }


@pytest.mark.parametrize("outside", [False, True])
@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_a_moved_or_copied_storage_leaves_its_old_place_alone(folder, monkeypatch, carry, outside):
    old, new = StudyStore(folder / "old", "demo"), StudyStore(folder / "new", "demo")
    if outside:
        open_client(uri := default_uri(folder), folder)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    with old.opened({}):
        old.save(trial(0, 0.1, 0.4))
        first = follow(old)
    carry(old.storage.path, new.storage.path)
    before = old.storage.sizes()
    with new.opened({}):
        new.save(trial(0, 0.1, 0.5, started=2e9))
        then = follow(new)
    if not outside:
        open_client(default_uri(new.storage), new.storage).log_text(first["trial-0"], "", "more")
    assert old.storage.sizes() == before
    assert (new.storage / f"mlflow-artifacts/{then['trial-0']}/artifacts/trial.json").exists()
    assert (then["study"] != first["study"]) == (outside and carry is shutil.copytree)


def test_a_server_that_is_down_stops_nothing_and_shows_no_password(folder, monkeypatch, capsys):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{free_port()}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    (records := StudyStore(folder, "demo")).save(trial(0, 0.1, 0.4))
    assert follow(records) == {}
    errors = capsys.readouterr().err
    assert errors.count("MLflow cannot be written") == 1
    assert "secret" not in errors


def test_results_are_sent_again_only_if_they_have_changed_or_are_lost(folder):
    tracker = searched(folder, ["reconstruction={}"], [trial(0, 0.1, 0.4)]).tracker
    assert not tracker.lacks_results("basis")
    assert tracker.lacks_results("another")
    (folder / "mlflow-artifacts").delete()
    assert tracker.lacks_results("basis")
