"""Kills studies at random moments, and compares each one's end with an uninterrupted study's.

Run it with `make soak`, or `make soak ONLY=ablation KILLS=4`. The search runs on disk. The ablation
and the pruned search of whole networks run on MinIO, with an MLflow server that is stopped and
started again every few seconds. Half of the moments are drawn over the uninterrupted study's whole
time, and half over its search, which is short and has the most to lose. Each is found again in the
other study as so many seconds after so many stages and trials have been stored.
"""

import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from bisect import bisect
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

import s3fs

from poseface.location import Location
from posetune.tracking.server import ENVIRONMENT
from support.checks import assert_mlflow_is_whole, outcomes
from support.minio import Minio
from support.needs import SECOND_STAGE_SEARCH
from support.processes import (
    POSETUNE,
    TINY_ABLATION,
    descendants,
    free_port,
    run_study,
    started,
    wait_until,
)

KILLS = int(os.environ.get("KILLS", "20"))
SMALL = [SECOND_STAGE_SEARCH, "rendered.people=40"]
NETWORKS = [
    "embedding={width: 0.25, image_size: 24, epochs: 9, batch_size: 32}",
    "embedding.learning_rate={loguniform: [1e-5, 1e-2]}",
    "reconstruction.method=whitening",
]
STUDIES = {
    "search": [*SMALL, "search.trials=60"],
    "ablation": ["leave_one_out", *TINY_ABLATION, "ablation.seeds=1"],
    "networks": [*SMALL, *NETWORKS, "split.folds=2", "search.trials=10"],
}
MLFLOW_UP_S, MLFLOW_DOWN_S = 25, 10


class Run:
    """One study in one storage."""

    def __init__(self, name, storage, log):
        self.storage, self.log = Location.of(storage), log
        self.arguments = [*STUDIES[name], "resources.concurrency=1", f"name={name}"]
        self._trials, self._ended = self.storage / "studies" / name / "trials", {}

    def ended_trials(self, afresh=False):
        known = {} if afresh else self._ended
        files = (file for file in self._trials.children(".json") if file not in known)
        records = {file: file.read_bytes() for file in files}
        self._ended = known | {
            f: r for f, r in records.items() if json.loads(r)["state"] != "running"
        }
        return self._ended

    def stored(self):
        with suppress(OSError):  # A draft may go as it is listed.
            stages = sum(name.endswith("stage.json") for name in (self.storage / "stages").sizes())
            return stages + len(self.ended_trials())
        return self.stored()

    @contextmanager
    def running(self):
        command = [*POSETUNE, "run", *self.arguments, "--storage", self.storage]
        with self.log.open("a") as log, started(command, stdout=log, stderr=log) as driver:
            yield driver


def run_undisturbed(run):
    """Gives the second at which each count of stored things was reached, and two spans of time."""
    start, reached, trials = time.monotonic(), [0.0], []
    with run.running() as driver:
        while driver.poll() is None:
            reached += [time.monotonic() - start] * (run.stored() + 1 - len(reached))
            trials += [time.monotonic() - start] * (len(run.ended_trials()) - len(trials))
            time.sleep(0.3)
    assert driver.returncode == 0, run.log.read_text()
    return reached, (0, reached[-1]), (trials[0], trials[-1])


def run_and_kill(run, count, delay, everything):
    with run.running() as driver:
        deadline = float("inf")
        while (now := run.stored()) <= count and time.monotonic() < deadline:
            assert driver.poll() is None, run.log.read_text()
            if now == count:
                deadline = min(deadline, time.monotonic() + delay)
            time.sleep(0.2)
        for pid in [driver.pid, *(descendants(driver.pid) if everything else ())]:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        assert driver.wait() == -signal.SIGKILL


@contextmanager
def mlflow_server(folder, port):
    command = [sys.executable, "-m", "mlflow", "server", "--port", port, "--workers", 1]
    command += ["--backend-store-uri", f"sqlite:///{folder}/server.db"]
    command += ["--artifacts-destination", folder / "artefacts"]
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}
    quiet |= ENVIRONMENT | {"MLFLOW_MODEL_CATALOG_URI": ""}
    with started(command, quiet, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        wait_until(lambda: urllib.request.urlopen(f"http://127.0.0.1:{port}/health"), server)
        yield


@contextmanager
def flickering(folder, port):
    def flicker():
        while not done.is_set():
            with mlflow_server(folder, port):
                done.wait(MLFLOW_UP_S)
            print("Stopped MLflow.", flush=True)
            done.wait(MLFLOW_DOWN_S)

    done = Event()
    (thread := Thread(target=flicker)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def soak(name, folder, seed):
    draw, root, uri = random.Random(seed), folder, None
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    if name != "search":
        root, uri = f"s3://soak/{name}", f"http://127.0.0.1:{(port := free_port())}"
    calm, rough = (Run(name, f"{root}/{own}", folder / f"{own}.log") for own in ("calm", "rough"))
    reached, whole, search = run_undisturbed(calm)
    print(f"{name}: uninterrupted, it takes {whole[1]:.0f} s. Seed {seed}.", flush=True)
    expected, finished = run_study(*calm.arguments, storage=calm.storage), {}
    os.environ |= {"MLFLOW_TRACKING_URI": uri} if uri else {}
    with flickering(folder, port) if uri else ExitStack():
        for moment in sorted(draw.uniform(*span) for span in (whole, search) * (KILLS // 2)):
            count, everything = bisect(reached, moment) - 1, draw.random() < 0.5
            run_and_kill(rough, count, moment - reached[count], everything)
            earlier, finished = finished, rough.ended_trials(afresh=True)
            assert earlier.items() <= finished.items()
            victim = "every process" if everything else "the driver"
            print(f"Killed {victim} at {moment:5.1f} s, after {len(finished)} trials.", flush=True)
    with mlflow_server(folder, port) if uri else ExitStack():
        results = run_study(*rough.arguments, storage=rough.storage)
        assert_mlflow_is_whole(rough.storage, results, uri)
    assert finished.items() <= rough.ended_trials(afresh=True).items()
    assert outcomes(results) == outcomes(expected)
    assert (results["test"], results["conclusion"]) == (expected["test"], expected["conclusion"])
    pruned = sum(trial["state"] == "pruned" for trial in results["trials"])
    print(
        f"After {KILLS} kills, all {len(results['trials'])} trials ({pruned} pruned) and the test "
        "equal the uninterrupted study's."
    )


if __name__ == "__main__":
    os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_DEFAULT_REGION": "us-east-1"}
    os.environ |= ENVIRONMENT
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        Minio(f"{scratch}/s3") as minio,
    ):
        minio.start()
        os.environ |= minio.client_variables | {"POSETUNE_CACHE": scratch}
        s3fs.S3FileSystem().mkdir("soak")
        for study in sys.argv[1:] or STUDIES:
            (own := Path(scratch, study)).mkdir()
            soak(study, own, int(os.environ.get("SEED") or random.randrange(10**6)))
