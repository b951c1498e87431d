"""Random galleries and probes, and the plain way to match them."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from poseface.data.pose_grid import Angles
from poseface.evaluation.pose_sets.gallery import Faces


def plain_hits(gallery, enrolled, probes, mirrors=False):
    """One probe at a time: its own person must be strictly the nearest."""
    hits = []
    for vector, person in zip(probes.views[0], probes.person, strict=True):
        best = {True: -np.inf, False: -np.inf}
        for row in np.flatnonzero(enrolled):
            own = bool(gallery.person[row] == person)
            views = 2 if mirrors and gallery.angles.yaw_deg[row] else 1
            best[own] = max(best[own], *(gallery.views[:views, row] @ vector))
        hits.append(best[True] > best[False])
    return np.array(hits)


def tied_faces(random, count, people, yaws):
    """Their cosines are multiples of a quarter, so ties abound and no rounding blurs them."""
    angles = Angles(random.choice(yaws, count).astype(float), np.zeros(count))
    views = random.choice([-1, 1], (2, count, 4)).astype(np.float32)
    return Faces.of(random.integers(people, size=count), angles, views)


def embedding_files(folder, people, poses, photos=(1, 2), noise=1.0, width=32, seed=0):
    """Two files. A face resembles its person's faces at near poses. A mirror negates its yaw."""
    random = np.random.default_rng(seed)
    anchors = np.array([(yaw, pitch) for yaw in (-90, -45, 0, 45, 90) for pitch in (-30, 30)])
    looks = random.normal(size=(people, len(anchors), width)).astype(np.float32)
    files = folder / "gallery.parquet", folder / "probes.parquet"
    for file, count in zip(files, photos, strict=True):
        angles = np.repeat(np.array(poses, float), count, axis=0)
        columns = {
            "identity": [f"p{person:03}" for person in range(people) for _ in angles],
            "yaw_deg": np.tile(angles[:, 0], people),
            "pitch_deg": np.tile(angles[:, 1], people),
        }
        for name, side in (("embedding", 1), ("mirrored_embedding", -1)):
            weights = np.exp(-np.square(angles[:, None] * (side, 1) - anchors).sum(2) / 3000)
            clean = (weights / np.linalg.norm(weights, axis=1, keepdims=True)) @ looks
            values = (clean + noise * random.normal(size=clean.shape)).astype(np.float32).ravel()
            columns[name] = pa.FixedSizeListArray.from_arrays(values, width)
        pq.write_table(pa.table(columns), file)
    return files
