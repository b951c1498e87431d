"""Every protocol of `evaluate` and of a study's test, beside the bare product of the same shapes.

With one gallery face a person, the protocols are P2 and the yaw probe. With four, P1 joins them,
and matches every probe against ten more galleries.
"""

from functools import partial
from importlib import import_module
from resource import RUSAGE_SELF, getrusage

import numpy as np
import pyarrow as pa

from benchmarks.harness import TINY, side_by_side, timed
from poseface.evaluation import protocols
from poseface.evaluation.protocol_settings import ProtocolSettings

PROBES, GALLERY, FEATURES = (500, 100, 32) if TINY else (100_000, 20_000, 512)
_PROBES_AT_ONCE = 4000
"""The whole product would take 8 GB."""


def faces(each):
    """The gallery and then the probes, as noisy copies of their people."""
    random, people = np.random.default_rng(0), GALLERY // each
    person = np.concatenate([np.arange(GALLERY) % people, random.integers(people, size=PROBES)])
    embeddings = random.standard_normal((len(person), FEATURES), np.float32)
    centres = random.standard_normal((people, FEATURES), np.float32) / 2
    for embedding, own in zip(embeddings, person, strict=True):
        embedding += centres[own]
    yaw_deg = np.concatenate([np.zeros(GALLERY), 15 * random.integers(1, 7, PROBES)])
    columns = {"identity": person.astype(str), "yaw_deg": yaw_deg, "capture": pa.nulls(len(person))}
    return pa.table(columns), embeddings


def ours(each):
    labels, embeddings = faces(each)
    arguments = labels, embeddings[None], [], "shared", ProtocolSettings()
    seconds, found = timed(protocols.measure, *arguments, seed=0)
    peak_gb = getrusage(RUSAGE_SELF).ru_maxrss / 1e6
    return {"seconds": seconds, "rank1": found["accuracies"]["mean"]["rank1"], "own_gb": peak_gb}


def bare(name):
    library, embeddings = import_module(name), faces(1)[1]
    gallery, probes = map(library.asarray, np.split(embeddings, [GALLERY]))
    out = library.ones((_PROBES_AT_ONCE, GALLERY), dtype=library.float32)

    def multiply():
        for start in range(0, PROBES, _PROBES_AT_ONCE):
            block = probes[start : start + _PROBES_AT_ONCE]
            library.matmul(block, gallery.T, out=out[: len(block)])

    return {"seconds": timed(multiply)[0]}


def measure():
    """The share of the quicker bare product's rate."""
    sides = {name: partial(bare, name) for name in ("numpy", "torch")}
    found = side_by_side(sides | {"posetune": partial(ours, 1), "with P1": partial(ours, 4)})
    return {
        "matching": min(found[name]["seconds"] for name in sides) / found["posetune"]["seconds"]
    }
