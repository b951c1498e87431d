"""Through the real `ray job submit`, on a cluster that asks for a token."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.checks import assert_mlflow_is_whole, outcomes, runs_of
from support.needs import ROOT
from support.photos import plant
from support.processes import TINY, descendants, free_port, wait_until

PAGE = "recovery.md"
SMALL = [
    *TINY,
    "split={test: 0.25, folds: 1, validation: 0.5}",
    "embedding.backbone=tests.support.own_code:small_net",
    "embedding.loss=tests.support.own_code:Contrastive",
    "embedding.width=1",
    "resources.concurrency=1",
    "search.trials=10",
]
FROM_CHECKOUT = [
    *("ray", "job", "submit", "--working-dir", ".", "--runtime-env", "deploy/runtime_env.yaml"),
    *("--", "python", "-m", "posetune"),
]


@pytest.fixture(scope="module")
def storage(reader, tmp_path_factory):
    reader.env["POSETUNE_STORAGE"] = str(storage := tmp_path_factory.mktemp("storage"))
    return storage


@pytest.fixture(scope="module")
def head(reader, storage):
    # Ray's sockets need a shorter path than pytest's folders have.
    with tempfile.TemporaryDirectory() as home:
        # Without this file, Ray asks cloud metadata addresses where it is.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        reader.env |= {
            "HOME": home,
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        port = free_port()
        ports = [
            f"--{name}={free_port()}"
            for name in ("port", "dashboard-agent-listen-port", "ray-client-server-port")
        ]
        start = ["ray", "start", "--head", "--block", "--num-cpus=2", f"--temp-dir={home}"]
        with reader.start([*start, *ports, f"--dashboard-port={port}"]) as head:
            wait_until(Path(home, "ray_current_cluster").exists, head)
            reader.env["RAY_ADDRESS"] = f"http://127.0.0.1:{port}"
            yield head


def test_interrupted_killed_and_extended_equals_uninterrupted(reader, head, storage, heads):
    (own := reader.home / "tests/support").mkdir(parents=True)
    shutil.copy(ROOT / "tests/support/own_code.py", own)
    small = [f"data={heads}", *SMALL]
    study = storage / "studies/demo"

    def results(name="demo"):
        return json.loads((study.with_name(name) / "results.json").read_text())

    locally = ["env", "-uRAY_ADDRESS", "posetune", "run", "demo", *small]
    with reader.start(locally, stderr=subprocess.PIPE) as run:
        wait_until(lambda: list(storage.glob("stages/embedding-*/stage.json")), run)
        os.killpg(run.pid, signal.SIGINT)
        errors = run.communicate(timeout=60)[1]
    assert run.returncode == 130, errors
    assert "Traceback" not in errors
    assert "RUNNING" not in {run.info.status for run in runs_of(storage, {"name": "demo"})[1]}

    with reader.start(reader.next(*small)) as job:
        wait_until((study / "trials/000000.json").exists, job)
        (driver,) = (p for p, args in descendants(head.pid).items() if "bin/posetune run" in args)
        wait_until((study / "trials/000004.json").exists, job)
        os.kill(driver, signal.SIGKILL)
        assert job.wait(60) == 1
    finished = {
        f: f.read_text()
        for f in study.glob("trials/*.json")
        if json.loads(f.read_text())["seconds"]
    }
    assert 4 <= len(finished) < 10

    # The night passes.
    activity = json.loads((study / "activity.json").read_text())
    activity["heartbeat"] -= 8 * 3600
    (study / "activity.json").write_text(json.dumps(activity))
    status = reader.run(reader.next()).stdout
    assert "demo: vanished" in status
    assert f"Trials: {len(finished)} of 10" in status
    assert "posetune run demo" in status
    assert "failed" in reader.run(reader.next()).stdout
    assert "Search" in reader.run(reader.next()).stdout

    assert "synthetic heads" in reader.run(reader.next(*small)).stdout
    resumed = results()
    assert len(resumed["trials"]) == 10
    reader.run(reader.next(*small, "search.trials=14"))
    extended = results()
    assert not reader.commands
    assert all(file.read_text() == text for file, text in finished.items())
    assert_mlflow_is_whole(storage, extended)
    assert extended["test"]["looks"] == 1 + (extended["best"] != resumed["best"])

    again = ["run", "search_spaces/demo.yaml", *small, "search.trials=14", "name=straight"]
    reader.run([*FROM_CHECKOUT, *again], cwd=ROOT)
    straight = results("straight")
    assert outcomes(extended) == outcomes(straight)
    assert {trial["state"] for trial in straight["trials"]} == {"complete", "pruned"}
    assert straight["best"]["score"] > 0
    assert straight["stages"]["computed"] == 0


@pytest.mark.usefixtures("head")
def test_import_and_audit_run_as_jobs_from_a_checkout(reader, folder):
    def submit(*arguments):
        return reader.run([*FROM_CHECKOUT, *arguments], cwd=ROOT).stdout

    photos = plant(folder / "photos", ["al/1.png", "bo/1.png"])
    assert "Wrote 2 faces of 2 people" in submit("import", "folders", photos, folder / "faces")
    assert "Leaks: none." in submit("audit", folder / "faces")
