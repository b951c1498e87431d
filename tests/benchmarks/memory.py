"""The private memory of five-fold trials on many cached faces, one trial a core.

`make memory` runs 100,000 faces and then a million, with ten faces a person. It needs 12 GB of
disk. Each trial validates before training and after an epoch, as a search's would. To bound the
time, that epoch ends after `STEPS` steps, and each fold's probes after `BLOCKS` blocks: neither's
memory changes from one to the next. `WHOLE=1` runs them all.
"""

import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path
from threading import Event, Thread
from unittest.mock import patch

YAWS, FOLDS, STEPS, BLOCKS = [0, 0] + [30, 45, 60, 90] * 2, 5, 200, 2


def private_gb():
    (line,) = (
        own for own in Path("/proc/self/status").read_text().splitlines() if "RssAnon" in own
    )
    return int(line.split()[1]) * 1024 / 1e9


def trial(folds):
    import numpy as np
    import torch

    from poseface.evaluation import matching
    from poseface.evaluation.lineup import Scoring
    from poseface.methods.reconstruction import ReconstructionSettings
    from poseface.stages.pair_batches import PairBatches
    from poseface.stages.trial import cross_validate
    from poseface.training.worker import Worker

    torch.set_num_threads(1)
    seen, done, started = [], Event(), time.monotonic()

    def watch():
        while not done.wait(0.01):
            seen.append(private_gb())

    Thread(target=watch, daemon=True).start()
    if not os.environ.get("WHOLE"):
        epoch, best, calls = PairBatches.epoch, matching.best_cosines, iter(range(10**9))

        def some_blocks(gallery, enrolled, probes, sought):
            is_run = next(calls) % 10 < BLOCKS
            return (
                best(gallery, enrolled, probes, sought)
                if is_run
                else np.zeros((2, len(probes)), "f4")
            )

        patch.object(PairBatches, "epoch", lambda self, n: islice(epoch(self, n), STEPS)).start()
        patch.object(matching, "best_cosines", some_blocks).start()
    settings = ReconstructionSettings(loss="softmax", epochs=1)
    cross_validate(
        Worker(), folds=folds, scoring=Scoring(captures="shared"), settings=settings, seed=0
    )
    done.set()
    return max(seen), time.monotonic() - started


def measure(faces):
    from benchmarks.made_up import made_up_fold
    from poseface.location import Location

    with tempfile.TemporaryDirectory() as scratch:
        root, people, cores = Location.of(scratch), faces // len(YAWS), os.cpu_count()
        folds = [made_up_fold(root / str(n), n, FOLDS, people, YAWS) for n in range(FOLDS)]
        with ProcessPoolExecutor(cores, multiprocessing.get_context("spawn")) as pool:
            peaks, seconds = zip(*pool.map(trial, [folds] * cores), strict=True)
        print(
            f"{faces:,} faces in {sum(root.sizes().values()) / 1e9:.1f} GB of files: "
            f"{max(peaks):.2f} GB a trial, {sum(peaks):.2f} GB for {cores} at once; "
            f"{max(seconds):.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    for count in map(int, sys.argv[1:] or (100_000, 1_000_000)):
        measure(count)
