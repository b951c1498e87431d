"""Kills one study at random moments, and compares its end with an uninterrupted study's.

Run it with `make soak`. Half of the moments are drawn over the uninterrupted study's whole time,
and half over its search, which is short and has the most to lose. Each is found again in the other
study as so many seconds after so many stages and trials have been stored.
"""

import json
import os
import random
import signal
import sys
import tempfile
import time
from bisect import bisect
from contextlib import contextmanager, suppress
from pathlib import Path

from support.checks import assert_mlflow_is_whole, outcomes
from support.processes import POSETUNE, descendants, run_study, started

KILLS = 20
TRIALS = 60
STUDY = ["demo", "rendered.people=40", f"search.trials={TRIALS}", "resources.concurrency=1"]


def ended_trials(storage):
    records = {file: file.read_bytes() for file in storage.glob("studies/demo/trials/0*.json")}
    return {file: text for file, text in records.items() if json.loads(text)["state"] != "running"}


def stored(storage):
    return len(list(storage.glob("stages/*/stage.json"))) + len(ended_trials(storage))


@contextmanager
def running(storage):
    command = [*POSETUNE, "run", *STUDY, "--storage", storage]
    with (
        Path(f"{storage}.log").open("a") as log,
        started(command, stdout=log, stderr=log) as driver,
    ):
        yield driver


def run_undisturbed(storage):
    """Gives the second at which each count of stored things was reached, and two spans of time."""
    start, reached, searching = time.monotonic(), [0.0], []
    with running(storage) as driver:
        while driver.poll() is None:
            reached += [time.monotonic() - start] * (stored(storage) + 1 - len(reached))
            if 0 < len(ended_trials(storage)) < TRIALS:
                searching.append(time.monotonic() - start)
            time.sleep(0.1)
    assert driver.returncode == 0, Path(f"{storage}.log").read_text()
    return reached, (0, time.monotonic() - start), (searching[0], searching[-1])


def run_and_kill(storage, count, delay, everything):
    with running(storage) as driver:
        deadline = float("inf")
        while (now := stored(storage)) <= count and time.monotonic() < deadline:
            assert driver.poll() is None, Path(f"{storage}.log").read_text()
            if now == count:
                deadline = min(deadline, time.monotonic() + delay)
            time.sleep(0.05)
        for pid in [driver.pid, *(descendants(driver.pid) if everything else ())]:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        assert driver.wait() == -signal.SIGKILL


def soak(folder, seed):
    draw, calm, rough = random.Random(seed), folder / "calm", folder / "rough"
    reached, whole, search = run_undisturbed(calm)
    print(f"Uninterrupted: {whole[1]:.0f} s. Seed {seed}.", flush=True)
    finished = {}
    for moment in sorted(draw.uniform(*span) for span in (whole, search) * (KILLS // 2)):
        count, everything = bisect(reached, moment) - 1, draw.random() < 0.5
        run_and_kill(rough, count, moment - reached[count], everything)
        earlier, finished = finished, ended_trials(rough)
        assert earlier.items() <= finished.items()
        victim = "every process" if everything else "the driver"
        print(f"Killed {victim} at {moment:5.1f} s, after {len(finished)} trials.", flush=True)

    results, expected = (run_study(*STUDY, storage=storage) for storage in (rough, calm))
    assert finished.items() <= ended_trials(rough).items()
    assert [trial["number"] for trial in results["trials"]] == list(range(TRIALS))
    assert outcomes(results) == outcomes(expected)
    assert results["test"] == expected["test"]
    assert_mlflow_is_whole(rough, results)
    print(f"After {KILLS} kills, all {TRIALS} trials and the test equal the uninterrupted study's.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        soak(Path(scratch), seed=int(sys.argv[1]) if sys.argv[1:] else random.randrange(10**6))
