"""A serial search that is interrupted, killed and extended, against one that is not."""

import json
import os
import signal
import subprocess

from support.checks import assert_mlflow_is_whole, outcomes, runs_of
from support.processes import POSETUNE, TINY, run_study, started, wait_until


def test_interrupted_killed_and_extended_equals_uninterrupted(heads, tmp_path):
    arguments = ["demo", f"data={heads}", *TINY, "resources.concurrency=1", "search.trials=14"]
    command = [*POSETUNE, "run", *arguments, "search.trials=10", "--storage", tmp_path]
    trials = tmp_path / "studies/demo/trials"

    with started(command, stderr=subprocess.PIPE) as run:
        wait_until(lambda: list(tmp_path.glob("stages/embedding-*/stage.json")), run)
        os.killpg(run.pid, signal.SIGINT)
        errors = run.communicate(timeout=60)[1]
    assert run.returncode == 130
    assert "Traceback" not in errors
    assert "RUNNING" not in {run.info.status for run in runs_of(tmp_path, {"name": "demo"})[1]}

    with started(command) as run:
        wait_until((trials / "000004.json").exists, run)
        os.killpg(run.pid, signal.SIGKILL)
    finished = {
        f: f.read_text() for f in trials.glob("*.json") if json.loads(f.read_text())["seconds"]
    }
    assert 4 <= len(finished) < 10

    resumed = run_study(*arguments, "search.trials=10", storage=tmp_path)
    assert len(resumed["trials"]) == 10
    extended = run_study(*arguments, storage=tmp_path)
    assert all(file.read_text() == text for file, text in finished.items())
    assert_mlflow_is_whole(tmp_path, extended)
    assert extended["test"]["looks"] == 1 + (extended["best"] != resumed["best"])

    straight = run_study(*arguments, "name=straight", storage=tmp_path)
    assert outcomes(extended) == outcomes(straight)
    assert {trial["state"] for trial in straight["trials"]} == {"complete", "pruned"}
    assert straight["stages"]["computed"] == 0
