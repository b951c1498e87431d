"""Runs commands as a user would, and ends every process that they started."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

BIN = Path(sys.executable).parent
POSETUNE = [sys.executable, "-m", "posetune"]

TINY = [
    "embedding={backbone: casia, width: 0.125, image_size: 24, epochs: 2, batch_size: 16}",
    "split={test: 0.25, folds: 2, outer: false}",
    "reconstruction.fewest_steps=1",
    "search={trials: 4, random_trials: 2, prune_after_trials: 2, prune_after_epochs: 1}",
]
"""Overrides that make the demo as small as it can be."""

TINY_ABLATION = [
    "rendered={people: 20, frontal_views: 2, turned_views: 4}",
    "embedding={width: 0.125, image_size: 24, epochs: 2, batch_size: 16, precision: float32}",
    "split={test: 0.5, folds: 1, validation: 0.3}",
    "search={trials: 2}",
    "reconstruction.epochs=2",
    "resources={embedding: {cpus: 1}, reconstruction: {cpus: 1}}",
]


@contextmanager
def started(command, env=None, **options):
    process = subprocess.Popen(
        list(map(str, command)),
        env=os.environ | (env or {}),
        start_new_session=True,
        text=True,
        **options,
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            process.wait(20)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def finish(command, expect=0, **options):
    with started(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options) as process:
        out, errors = process.communicate(timeout=900)
    assert process.returncode == expect, out + errors
    return subprocess.CompletedProcess(command, process.returncode, out, errors)


def posetune(*arguments, **options):
    return finish([*POSETUNE, *arguments], **options)


def run_study(*arguments, storage, **options):
    return json.loads(posetune("run", *arguments, "--storage", storage, "--json", **options).stdout)


def descendants(pid):
    """The command line of each live process that `pid` started, directly or not, by id."""
    table = subprocess.check_output(["ps", "-ww", "-eo", "pid=,ppid=,args="], text=True)
    rows = [line.split(None, 2) for line in table.splitlines()]
    found, parents = {}, {pid}
    while parents:
        children = {int(child): args for child, parent, args in rows if int(parent) in parents}
        found, parents = found | children, set(children)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, process, seconds=300):
    deadline = time.monotonic() + seconds
    while True:
        with suppress(OSError):
            if result := condition():
                return result
        assert process.poll() is None, f"{process.args} ended with {process.returncode}"
        assert time.monotonic() < deadline, f"{process.args} was not ready in time"
        time.sleep(0.05)
