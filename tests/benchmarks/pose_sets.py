"""Counting every gallery set, against going set by set over each pose's cached best match.

The embeddings are random, with 512 values, and sized as M2FPA's test people and as Pointing'04.
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.harness import REPEATS, spread, timed
from poseface.data.embeddings import read_embeddings
from poseface.data.pose_grid import Grid
from poseface.data.selection import class_numbers
from poseface.evaluation.pose_sets.counting import Counter, keys_of
from poseface.evaluation.pose_sets.gallery import Faces, best_matches
from poseface.location import Location
from support.galleries import embedding_files
from support.processes import POSETUNE

YAWS = [side * yaw for yaw in (15, 22.5, 30, 45, 60, 67.5, 75, 90) for side in (-1, 1)]
SEVENTEEN = [(yaw, 0) for yaw in (0, *YAWS)]
NINETY_THREE = [(0, -90), (0, 90)]
NINETY_THREE += [(yaw, p) for yaw in range(-90, 91, 15) for p in (-60, -30, -15, 0, 15, 30, 60)]


def counted(gallery, pose, probes):
    keys = keys_of(*best_matches(gallery, pose, pose.max() + 1, probes, mirrors=False))
    counter = Counter(keys, np.ones(len(keys), int), np.zeros(len(probes), int), cells=1)
    return np.concatenate([block.hits[0] for block in counter.every_set()])[1:]


def cached_matches(gallery, pose, probes):
    """[poses, probes], twice: each pose's best score, and whether that match is right."""
    best, right = [], []
    for number in range(pose.max() + 1):
        scores = probes.views[0] @ gallery.views[0, pose == number].T
        best.append(scores.max(1))
        right.append(gallery.person[pose == number][scores.argmax(1)] == probes.person)
    return np.array(best), np.array(right)


def every_set(poses):
    return (np.flatnonzero(mask >> np.arange(poses) & 1) for mask in range(1, 2**poses))


def set_by_set(gallery, pose, probes):
    best, right = (np.ascontiguousarray(each.T) for each in cached_matches(gallery, pose, probes))
    rows = np.arange(len(probes))
    return np.array([right[rows, s[best[:, s].argmax(1)]].sum() for s in every_set(best.shape[1])])


def set_by_set_tuned(gallery, pose, probes):
    """It borrows the idea of keys: rightness rides in the lowest bit of the score."""
    best, right = cached_matches(gallery, pose, probes)
    keys = (best.argsort(0).argsort(0) * 2 + right).astype(np.uint8)
    return np.array([np.count_nonzero(keys[s].max(0) & 1) for s in every_set(len(keys))])


def command(title, files, *options):
    times, peak_kb = [], 0
    for _ in range(REPEATS):
        arguments = ["poses", "--gallery", files[0], "--probes", files[1], "--json", *options]
        started = time.perf_counter()
        with subprocess.Popen([*POSETUNE, *arguments], stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        times.append(time.perf_counter() - started)
        peak_kb = max(peak_kb, usage.ru_maxrss)
    print(f"  {title}: seconds {spread(times)}, {peak_kb / 1e6:.2f} GB")


def faces(file):
    labels, views = read_embeddings(Location.of(file), mirrored=False)
    return Faces.of(class_numbers(labels), Grid.of(labels, 15).angles(labels), views)


def measure():
    with tempfile.TemporaryDirectory() as folder:

        def files(people, poses, photos):
            return embedding_files(Path(folder), people, poses, photos, noise=2.5, width=512)

        command(
            "up to 4 of 93 poses, 1,395 probes", files(15, NINETY_THREE, (1, 1)), "--max-size=4"
        )
        command(
            "up to 4 of 93 poses, 6,231 probes", files(67, NINETY_THREE, (1, 1)), "--max-size=4"
        )
        command("every set of 24 poses, 4,824 probes", files(67, NINETY_THREE[28:52], (2, 3)))
        command("every set of 17 yaws, 5,695 probes", last := files(67, SEVENTEEN, (3, 5)))
        gallery, probes = map(faces, last)
    times = {way: [] for way in (counted, set_by_set, set_by_set_tuned)}
    for _ in range(REPEATS):
        counts = []
        for way, own in times.items():
            seconds, result = timed(way, gallery, gallery.angles.poses()[1], probes)
            own.append(seconds)
            counts.append(result)
        # Another order of summation can swap two scores that differ in their last bit.
        assert np.ptp(counts, axis=0).max() <= 1
    for way, own in times.items():
        print(f"  embeddings to counts, {way.__name__.replace('_', ' ')}: seconds {spread(own)}")
    return {"pose_sets": median(times[set_by_set_tuned]) / median(times[counted])}
