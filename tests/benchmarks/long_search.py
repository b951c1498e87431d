"""Whether a trial costs more late in a long search, and the commands on finished studies.

A trial trains a single step a fold, so that its cost is mostly Optuna's, Tune's and MLflow's.
"""

import shutil
import tempfile
from contextlib import redirect_stderr
from functools import partial
from io import StringIO
from pathlib import Path

import posetune
from benchmarks.commands import print_times
from benchmarks.harness import TINY, timed
from support import processes

TRIALS = {"short": 4, "long": 20} if TINY else {"short": 32, "long": 2000}
STUDY = ["demo", "rendered.people=16", *processes.TINY, "reconstruction.epochs=1"]


def study(name):
    return [*STUDY, f"name={name}", f"search.trials={TRIALS[name]}"]


def late_trials(folder):
    """The rate of the last twentieth of the trials, as a share of the first's."""
    ends = sorted(file.stat().st_mtime for file in Path(folder).glob("studies/long/trials/*.json"))
    count = len(ends) // 20
    first, last = (ends[count + 2] - ends[2]) / count, (ends[-1] - ends[-1 - count]) / count
    print(f"  a trial: {first:.3f} s in the first {count}, and {last:.3f} s in the last")
    return first / last


def measure():
    with tempfile.TemporaryDirectory() as folder, redirect_stderr(StringIO()):
        storage = "--storage", folder
        for name, trials in TRIALS.items():
            seconds, printed = timed(processes.posetune, "run", *study(name), *storage)
            report = [line for line in printed.stderr.splitlines() if "report: done" in line]
            print(f"  {trials} trials: {seconds:.0f} s in all. {report[0]}")
            calls = {"run": study(name), "plan": study(name), "status": [name], "finish": [name]}
            for each, given in calls.items():
                function = partial(getattr(posetune, each), *given, storage=folder)
                print_times(f"{each}, {trials} trials", [each, *given, *storage], function)
            loading, _ = timed(posetune.load, name, storage=folder)
            print(f"  load, {trials} trials: function {loading:.2f}")
            out = Path(folder, "exported")
            print_times(
                f"export, {trials} trials",
                ["export", name, "--out", out, *storage],
                partial(posetune.export, name, out=out, storage=folder),
                prepare=partial(shutil.rmtree, out, ignore_errors=True),
            )
        print_times("check", ["check", *storage], partial(posetune.check, storage=folder))
        compare = partial(posetune.compare, *TRIALS, storage=folder)
        print_times("compare", ["compare", *TRIALS, *storage], compare)
        clean = partial(posetune.clean, storage=folder, confirm=bool)
        print_times("clean", ["clean", "--yes", *storage], clean)
        return {"late_trials": late_trials(folder)}
