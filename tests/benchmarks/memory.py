"""The private memory of five-fold trials on many cached faces, one trial a core.

`make memory` runs 100,000 faces and then a million, with ten faces a person. It needs 12 GB of
disk. Each trial validates before training and after an epoch, as a search's would. To bound the
time, that epoch ends after `STEPS` steps, and each fold's probes after `BLOCKS` blocks: neither's
memory changes from one to the next. `WHOLE=1` runs them all.

Last, a small backbone trains for some steps under a classifier of 100,000 people.
"""

import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import batched, islice
from pathlib import Path
from threading import Event, Thread
from unittest.mock import patch

YAWS, FOLDS, STEPS, BLOCKS = [0, 0] + [30, 45, 60, 90] * 2, 5, 200, 2


def private_gb():
    (line,) = (
        own for own in Path("/proc/self/status").read_text().splitlines() if "RssAnon" in own
    )
    return int(line.split()[1]) * 1024 / 1e9


@contextmanager
def watched():
    """Gives a list that fills with this process's private memory."""
    seen, done = [], Event()

    def watch():
        while not done.wait(0.01):
            seen.append(private_gb())

    Thread(target=watch, daemon=True).start()
    yield seen
    done.set()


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
    started, scoring = time.monotonic(), Scoring(captures="shared")
    with watched() as seen:
        cross_validate(Worker(), folds=folds, scoring=scoring, settings=settings, seed=0)
    return max(seen), time.monotonic() - started


def first_stage(people=100_000):
    """Each person has one face, and all are the same picture."""
    import numpy as np

    from poseface.data.face import CROP_PX, Face
    from poseface.data.writing import ROWS_PER_FILE, TableWriter, to_row
    from poseface.location import Location
    from poseface.methods.embedding import EmbeddingSettings
    from support.stages import at_each_step, embed

    row = to_row(Face("", np.zeros((CROP_PX, CROP_PX, 3), np.uint8), yaw_deg=0))
    with tempfile.TemporaryDirectory() as scratch:
        writer = TableWriter(table := Location.of(scratch) / "faces")
        for numbers in batched(range(people), ROWS_PER_FILE):
            writer.add([row | {"identity": f"{number:06}"} for number in numbers])
        writer.finish()
        settings = {"people": None, "epochs": 1, "batch_size": 128, "loss": "cosface"}
        train = partial(embed, table.parent / "out", table, precision="auto", **settings)
        with watched() as seen, patch.object(EmbeddingSettings, "most_steps", STEPS // 4):
            moments, _ = at_each_step(lambda _: time.monotonic(), train)
    step_s = np.median(np.diff(moments))
    print(f"A first stage of {people:,} people: {max(seen):.2f} GB, {step_s:.2f} s a step")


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
    first_stage()
