"""Things that go wrong under a study, done for real to a small one on this machine."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from poseface.location import Location
from posetune.store.studies import StudyStore
from posetune.study.planning import plan_study
from posetune.study.search.sampling import Search
from support.checks import assert_mlflow_is_whole
from support.makers import history
from support.needs import need
from support.processes import (
    POSETUNE,
    TINY,
    descendants,
    finish,
    posetune,
    run_study,
    started,
    wait_until,
)


@pytest.fixture(scope="module")
def study(heads):
    return [
        "demo",
        f"data={heads}",
        *TINY,
        "embedding.epochs=12",
        "reconstruction.method=reconstruction",
    ]


def named(driver, title):
    return [pid for pid, command in descendants(driver.pid).items() if command.startswith(title)]


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


@pytest.fixture(scope="module")
def survivor(study, tmp_path_factory):
    """A study that lost a Train worker, then a trial's actor, then its driver."""
    storage = tmp_path_factory.mktemp("survivor")
    arguments = [*study, "search.trials=24"]
    command, log = [*POSETUNE, "run", *arguments, "--storage", storage], storage / "log"
    with log.open("w") as errors, started(command, stderr=errors) as driver:
        wait_until(lambda: list(storage.glob("stages/embedding-*/progress.json")), driver)
        os.kill(named(driver, "ray::RayTrainWorker")[0], signal.SIGKILL)
        wait_until((storage / "studies/demo/trials/000003.json").exists, driver)
        os.kill(named(driver, "ray::ImplicitFunc")[0], signal.SIGKILL)
        wait_until((storage / "studies/demo/trials/000023.json").exists, driver)
        wait_until(lambda: named(driver, "ray::TrainController"), driver)
        orphans = descendants(driver.pid)
        driver.kill()
        with started(["sleep", "300"]) as clock:
            wait_until(lambda: not any(map(is_alive, orphans)), clock, seconds=120)
    return storage, log.read_text(), run_study(*arguments, storage=storage)


@pytest.fixture
def storage(survivor, tmp_path):
    """Another storage that starts with the survivor's stages."""
    shutil.copytree(survivor[0] / "stages", tmp_path / "runs/stages")
    return tmp_path / "runs"


def test_a_study_outlives_its_worker_its_actor_and_its_driver(survivor):
    storage, log, results = survivor
    assert "A Train run failed, and resumes from the store" in log
    assert [trial["number"] for trial in results["trials"]] == list(range(24))
    assert "failed" not in {trial["state"] for trial in results["trials"]}
    assert_mlflow_is_whole(storage, results)
    status = json.loads(posetune("status", "demo", "--storage", storage, "--json").stdout)
    assert status["state"] == "finished"
    assert all(stage["stored"] for stage in status["stages"])


def test_a_damaged_file_is_computed_again_and_a_trial_out_of_memory_fails_alone(
    study, storage, tmp_path
):
    records = {file: json.loads(file.read_text()) for file in storage.glob("stages/*/stage.json")}
    ((file, record),) = [(f, r) for f, r in records.items() if r["title"] == "features, fold 1"]
    (features,) = (file.parent / record["attempt"]).iterdir()
    whole = features.read_bytes()
    features.write_bytes(whole[:9000] + bytes(64) + whole[9064:])

    (tmp_path / "greedy.py").write_text(
        "def term(embeddings, person, pose):\n"
        "    return embeddings.sum() * len(bytearray(10**15 if len(person) > 32 else 0))\n"
    )
    sizes = ["reconstruction.batch_size={choice: [16, 32]}"]
    sizes += ["reconstruction.terms.greedy.loss=greedy:term"]
    more = [*sizes, "search.random_trials=4", "--storage", storage, "--json"]
    printed = posetune("run", *study, *more, cwd=tmp_path)
    results = json.loads(printed.stdout)
    assert "'features, fold 1' is damaged or missing in the store. It will be" in printed.stderr
    assert json.loads(file.read_text())["attempt"] != record["attempt"]
    failed = [trial for trial in results["trials"] if trial["state"] == "failed"]
    assert failed == [t for t in results["trials"] if t["params"]["reconstruction.batch_size"] > 16]
    assert failed
    assert all("MemoryError" in trial["error"] for trial in failed)
    assert_mlflow_is_whole(storage, results)


def test_with_room_for_one_train_run_six_pruned_trials_in_a_row_all_end(study, storage):
    overrides = [*study[1:], "search.trials=8", "resources.reconstruction={workers: 2, cpus: 1}"]
    overrides += ["resources.concurrency=1", "reconstruction.method=reconstruction"]
    overrides += ["search.prune=optuna.pruners:ThresholdPruner", "search.prune_args={lower: 2}"]
    plan, records = plan_study("demo", overrides), StudyStore(Location.of(storage), "demo")
    with records.opened(plan.definition()):
        search = Search(plan.study)
        for _ in range(2):  # A winner, and a runner-up.
            records.save(search.ask().with_(state="complete", history=history(0, 2)))
    with started([*POSETUNE, "run", "demo", *overrides, "--storage", storage]) as driver:
        wait_until(lambda: not plan.trials_left(records.trials()), driver, seconds=900)
    assert [trial.state for trial in records.trials()[2:]] == ["pruned"] * 6


def test_a_full_disk_is_named_and_the_study_resumes_once_there_is_room(study, storage, tmp_path):
    own_mounts = ["unshare", "--mount", "--map-root-user"]
    need(
        shutil.which("unshare") and not subprocess.run([*own_mounts, "true"]).returncode,
        "no unshare",
    )
    (disk := tmp_path / "disk").mkdir()
    run = shlex.join([*POSETUNE, "run", *study, "--storage", str(disk), "--json"])
    # There is room for the trials' records, but not for the refit's weights.
    script = f"""
        set -e; cd {shlex.quote(str(tmp_path))}
        rm -r runs/stages/refit-*
        mount -t tmpfs -o size=$(($(du -sk runs | cut -f1) + 2000))k tmpfs disk; cp -r runs/* disk
        {run} 2>full.log || echo $? >status
        mount -o remount,size=1g disk
        {run}; cp disk/mlflow.db .
    """
    results = json.loads(finish([*own_mounts, "sh", "-c", script]).stdout)
    errors = Path(tmp_path, "full.log").read_text()
    assert Path(tmp_path, "status").read_text() == "1\n"
    assert "No space left on device" in errors.splitlines()[-1]
    assert "Traceback" not in errors
    assert [trial["state"] != "failed" for trial in results["trials"]] == [True] * 4
    assert_mlflow_is_whole(tmp_path, results)


def test_an_error_on_one_rank_ends_a_run_whose_other_rank_waits_for_it():
    code = """if True:
        from posetune.execution.connection import connect
        from posetune.study.resources import Resources

        def work(worker):
            if worker.rank == 1:
                raise MemoryError("on rank 1")
            worker.wait_for_all()

        with connect(Resources(embedding={"workers": 2})) as cluster:
            from posetune.execution.train import run_on_train
            run_on_train(work, cluster.for_embedding(1))
    """
    assert finish([sys.executable, "-c", code], expect=1).stderr.endswith(
        "MemoryError: on rank 1\n"
    )
