"""Commands through the real `ray job submit`, on a cluster that asks for a token."""

import json
import os
import secrets
import tempfile
from pathlib import Path

import pytest

from support.checks import assert_mlflow_is_whole
from support.needs import ROOT
from support.photos import plant
from support.processes import BIN, TINY, finish, free_port, started, wait_until


@pytest.fixture(scope="module")
def submit():
    # Ray's sockets need a shorter path than pytest's folders have.
    with tempfile.TemporaryDirectory() as home:
        # Without this file, Ray asks cloud metadata addresses where it is.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        environment = {
            "HOME": home,
            "PATH": f"{BIN}:{os.environ['PATH']}",
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        port = free_port()
        ports = [
            f"--{name}={free_port()}"
            for name in ("port", "dashboard-agent-listen-port", "ray-client-server-port")
        ]
        head = [BIN / "ray", "start", "--head", "--block", "--num-cpus=2", f"--temp-dir={home}"]
        with started([*head, *ports, f"--dashboard-port={port}"], environment) as ray:
            wait_until(Path(home, "ray_current_cluster").exists, ray)

            def submit(*arguments):
                job = [BIN / "ray", "job", "submit", f"--address=http://127.0.0.1:{port}"]
                job += ["--working-dir", ".", "--runtime-env", "deploy/runtime_env.yaml"]
                run = ["python", "-m", "posetune", *arguments]
                return finish([*job, "--", *run], env=environment, cwd=ROOT).stdout

            yield submit


SMALL = [*TINY, "rendered={people: 16, frontal_views: 2, turned_views: 4}"]


def test_the_demo_runs_as_a_job_with_a_loss_from_the_working_folder(submit, tmp_path):
    own = "embedding.loss=tests.support.own_code:Contrastive"
    log = submit("run", "search_spaces/demo.yaml", *SMALL, own, "--storage", tmp_path)
    results = json.loads((tmp_path / "studies/demo/results.json").read_text())
    assert "synthetic heads" in log
    assert len(results["trials"]) == 4
    assert_mlflow_is_whole(tmp_path, results)


def test_import_and_audit_run_as_jobs(submit, folder):
    photos = plant(folder / "photos", ["al/1.png", "bo/1.png"])
    assert "Wrote 2 faces of 2 people" in submit("import", "folders", photos, folder / "faces")
    assert "Leaks: none." in submit("audit", folder / "faces")
