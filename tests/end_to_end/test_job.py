"""The demo through the real `ray job submit`, on a cluster that asks for a token."""

import json
import os
import secrets
import tempfile
import urllib.request
from pathlib import Path

import pytest
import s3fs

from support.checks import assert_mlflow_is_whole
from support.needs import ROOT, program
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

            def submit(*arguments, variables=None):
                job = [BIN / "ray", "job", "submit", f"--address=http://127.0.0.1:{port}"]
                job += [
                    "--working-dir",
                    ".",
                    "--runtime-env-json",
                    json.dumps({"env_vars": variables or {}}),
                ]
                run = ["python", "-m", "posetune", "run", "search_spaces/demo.yaml", *arguments]
                return finish([*job, "--", *run], env=environment, cwd=ROOT).stdout

            yield submit


SMALL = [*TINY, "rendered={people: 16, frontal_views: 2, turned_views: 4}"]


def test_the_demo_runs_as_a_job(submit, tmp_path):
    log = submit(*SMALL, "--storage", tmp_path)
    results = json.loads((tmp_path / "studies/demo/results.json").read_text())
    assert "synthetic heads" in log
    assert len(results["trials"]) == 4
    assert_mlflow_is_whole(tmp_path, results)


def test_a_job_keeps_everything_on_s3(submit, tmp_path):
    address, secret = f"127.0.0.1:{free_port()}", secrets.token_hex(16)
    server = [program("minio"), "server", tmp_path / "minio", "--address", address, "--quiet"]
    settings = {"MINIO_ROOT_USER": "tester", "MINIO_ROOT_PASSWORD": secret}
    with started(server, settings | {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}) as minio:
        wait_until(lambda: urllib.request.urlopen(f"http://{address}/minio/health/cluster"), minio)
        s3 = s3fs.S3FileSystem(key="tester", secret=secret, endpoint_url=f"http://{address}")
        s3.mkdir("bucket")
        variables = {
            "AWS_ACCESS_KEY_ID": "tester",
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_ENDPOINT_URL": f"http://{address}",
            "MLFLOW_TRACKING_URI": f"sqlite:///{tmp_path}/mlflow.db",
        }
        log = submit(*SMALL, "--storage", "s3://bucket/runs", variables=variables)
        s3.invalidate_cache()
        results = json.loads(s3.cat("bucket/runs/studies/demo/results.json"))
        assert [trial["state"] != "failed" for trial in results["trials"]] == [True] * 4
        assert s3.size("bucket/runs/studies/demo/model.onnx") > 10_000
        assert s3.glob("bucket/runs/mlflow-artifacts/**/report.html")
        assert not s3.exists("bucket/runs/studies/demo/.ray")
        assert_mlflow_is_whole(tmp_path, results)
        assert secret not in log
