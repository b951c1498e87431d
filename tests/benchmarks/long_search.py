"""Whether a trial costs more late in a long search, and the commands on the finished study.

A trial trains a single step a fold, so that its cost is mostly Optuna's, Tune's and MLflow's.
"""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import REPEATS, TINY, spread, timed
from support import processes

TRIALS = 20 if TINY else 2000
STUDY = ["demo", "rendered.people=16", *processes.TINY, "reconstruction.epochs=1"]


def show(title, work):
    print(f"  {title}: seconds {spread([timed(work)[0] for _ in range(REPEATS)])}")


def measure():
    with tempfile.TemporaryDirectory() as folder:
        posetune, storage = processes.posetune, ("--storage", folder)
        study = *STUDY, f"search.trials={TRIALS}", *storage
        seconds, printed = timed(posetune, "run", *study)
        report = [line for line in printed.stderr.splitlines() if "report: done" in line]
        print(f"  {TRIALS} trials: {seconds:.0f} s in all. {report[0]}")
        ends = sorted(file.stat().st_mtime for file in Path(folder).glob("studies/*/trials/*.json"))
        count = TRIALS // 20
        first, last = (ends[count + 2] - ends[2]) / count, (ends[-1] - ends[-1 - count]) / count
        print(f"  a trial: {first:.3f} s in the first {count}, and {last:.3f} s in the last")
        show("run again", partial(posetune, "run", *study))
        show("plan", partial(posetune, "plan", *study))
        show("status", partial(posetune, "status", *storage))
    return {"late_trials": first / last}
