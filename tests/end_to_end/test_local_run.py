"""One local study with two Train workers, run under strace, and what it leaves behind."""

import ipaddress
import json
import re
import shutil
import socket
import subprocess
import urllib.request
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest
from sklearn.neighbors import KNeighborsClassifier

from posetune import load
from support.checks import assert_mlflow_is_whole, outcomes, runs_of
from support.needs import need
from support.processes import (
    POSETUNE,
    TINY,
    finish,
    free_port,
    posetune,
    run_study,
    started,
    wait_until,
)

ADDRESS = re.compile(r'(\w+)\(.*?(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"')
NO_NETWORK = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "--"]


def can_cut_the_network():
    return shutil.which("unshare") and not subprocess.run([*NO_NETWORK, "true"]).returncode


@pytest.fixture(scope="module")
def study(heads, tmp_path_factory):
    root = tmp_path_factory.mktemp("local run")
    arguments = ["demo", f"data={heads}", *TINY, "resources.embedding.workers=2"]
    storage, trace, tracer = root / "runs", root / "trace", []
    if shutil.which("strace"):
        calls = "trace=connect,bind,listen,sendto,sendmsg,sendmmsg"
        tracer = ["strace", "-f", "--seccomp-bpf", "-qq", "-yy", "-s0", "-e", calls, "-o", trace]
        # An attempt is traced whether or not it could get out, so let none out.
        tracer = NO_NETWORK + tracer if can_cut_the_network() else tracer
    # The product itself must switch telemetry off. Libraries also keep quiet when they detect CI.
    unset = ("MLFLOW_DISABLE_TELEMETRY", "ORT_DISABLE_TELEMETRY", "CI", "PYTEST_CURRENT_TEST")
    command = ["env", *(f"-u{name}" for name in unset), *tracer, *POSETUNE, "run", *arguments]
    printed = finish([*command, "--storage", storage], cwd=root)
    folder = storage / "studies/demo"
    results = json.loads((folder / "results.json").read_text())
    return SimpleNamespace(**locals())


def test_a_whole_run_listens_and_connects_on_loopback_alone(study):
    need(study.tracer, "strace is not on PATH")
    trace = study.trace.read_text()
    calls = set(ADDRESS.findall(trace))
    assert {"connect", "bind"} <= {call for call, _ in calls}
    addresses = {(call, address.removeprefix("::ffff:")) for call, address in calls}
    assert {each for each in addresses if not ipaddress.ip_address(each[1]).is_loopback} == set()
    assert "htons(53)" not in trace


def test_the_run_ends_with_the_answer_and_its_files(study):
    assert study.printed.stdout.lstrip().startswith(study.results["conclusion"])
    assert "Test rank-1 among 4 synthetic heads" in study.printed.stdout
    assert "Search: done" in study.printed.stderr
    assert study.results["stages"] == {"computed": 16, "reused": 0}
    assert study.results["test"]["looks"] == 1
    assert list(study.results["test"]["models"]) == ["untrained", "embedding", "reconstruction"]
    trials = pq.read_table(study.folder / "trials.parquet").to_pylist()
    assert [trial["number"] for trial in trials] == [0, 1, 2, 3]
    assert study.results["best"]["score"] == max(trial["score"] for trial in trials)
    assert {path.name for path in study.root.iterdir()} <= {"runs", "trace"}


def test_python_opens_the_finished_study(study):
    opened = load("demo", storage=study.storage)
    assert opened.optuna().best_params == study.results["best"]["params"]
    assert opened.trials.to_pandas().score.max() == study.results["best"]["score"]
    assert f"Report: {opened.report}" in study.printed.stdout


def test_mlflow_holds_the_study(study):
    assert_mlflow_is_whole(study.storage, study.results)
    client, runs = runs_of(study.storage, study.results)
    assert len(runs) == 1 + 16 + 4
    parent = client.get_run(study.results["mlflow_run_id"])
    tested = study.results["test"]["models"]["reconstruction"]["by_abs_yaw"]["90"]
    assert parent.data.metrics["test/reconstruction/rank1_yaw90"] == round(tested["rank1"], 4)
    assert parent.data.tags["data_hash"] == study.results["data"][0]["digest"]
    assert parent.data.tags["version.torch"] == study.results["versions"]["torch"]
    files = {file.path for file in client.list_artifacts(parent.info.run_id)}
    assert files == {
        "results.json",
        "trials.parquet",
        "report.html",
        "model.onnx",
        "figures",
        "study.yaml",
    }


def test_the_exported_model_gets_the_reported_test_figures(study, heads, tmp_path):
    embeddings = tmp_path / "embeddings.parquet"
    posetune("embed", heads, "--model", study.folder, "--out", embeddings)
    people = [("identity", "in", study.results["test"]["people"])]
    faces = pq.read_table(embeddings, filters=people).to_pandas()
    frontal = faces.yaw_deg.abs() <= 5
    gallery, probes = (
        faces[frontal & (faces.capture == "1")],
        faces[~frontal & (faces.capture == "2")],
    )
    nearest = KNeighborsClassifier(1, metric="cosine").fit(
        list(gallery.embedding), gallery.identity
    )
    reported = study.results["test"]["models"][study.results["model"]["name"]]["mean"]
    assert reported["probes"] == len(probes)
    assert reported["rank1"] == nearest.score(list(probes.embedding), probes.identity)


def test_running_again_computes_nothing(study):
    written = (study.folder / "report.html").stat().st_mtime_ns
    printed = posetune("run", *study.arguments, "--storage", study.storage, "--json")
    assert (study.folder / "report.html").stat().st_mtime_ns == written
    again = json.loads(printed.stdout)
    assert again == study.results | {"stages": {"computed": 0, "reused": 16}}
    assert "Connecting to Ray" not in printed.stderr
    assert_mlflow_is_whole(study.storage, again)


def test_mlflow_is_rebuilt_from_the_store(study, tmp_path):
    shutil.copytree(
        study.storage,
        storage := tmp_path / "runs",
        ignore=shutil.ignore_patterns("mlflow*", "*.svg"),
    )
    rebuilt = run_study(*study.arguments, storage=storage)
    assert (storage / "studies/demo/figures/rank1.svg").exists()
    assert outcomes(rebuilt) == outcomes(study.results)
    assert_mlflow_is_whole(storage, rebuilt)


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ("reconstruction.patience={int: [1, 9]}", "was 3, is now {int: [1, 9]}"),
        ("data=rendered", "data: was 96 faces of 16 people"),
    ],
)
def test_a_changed_study_is_refused_and_left_alone(study, change, shown):
    def files():
        return {path: path.stat().st_mtime_ns for path in study.storage.rglob("*")}

    before = files()
    assert (
        shown
        in posetune("run", *study.arguments, change, "--storage", study.storage, expect=2).stderr
    )
    assert files() == before


def test_the_ui_serves_the_study_on_loopback(study):
    port = free_port()
    url = f"http://127.0.0.1:{port}/get-artifact?path=report.html&run_uuid="
    with started([*POSETUNE, "ui", "--storage", study.storage, "--port", port]) as ui:
        page = wait_until(lambda: urllib.request.urlopen(url + study.results["mlflow_run_id"]), ui)
        assert b"Rank-1 by yaw" in page.read()
        # A server on every address would answer here too.
        with pytest.raises(OSError, match=r"refused|timed out"):
            socket.create_connection(("127.0.0.2", port), timeout=1)
