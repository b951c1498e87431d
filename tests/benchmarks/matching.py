"""Rank-1 of 100,000 probes in a gallery of 20,000, beside the bare product of the same shapes.

`P2` goes from labels and embeddings to accuracies with their intervals. `every protocol` is all
that `evaluate` and a study's test do: with four gallery faces a person, that adds P1, which scores
each probe under ten more galleries, and the yaw probe.
"""

from functools import partial
from importlib import import_module
from resource import RUSAGE_SELF, getrusage

import numpy as np
import pyarrow as pa

from benchmarks.harness import TINY, side_by_side, timed
from poseface.evaluation import protocols
from poseface.evaluation.evidence import Evidence
from poseface.evaluation.frontal_galleries import frontal_galleries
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


def p2(*arguments):
    return frontal_galleries(Evidence(*arguments))


def ours(work, each):
    labels, embeddings = faces(each)
    arguments = labels, embeddings[None], [], "shared", ProtocolSettings(), 0
    seconds, found = timed(work, *arguments)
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
    own = {"P2": partial(ours, p2, 1), "every protocol": partial(ours, protocols.measure, 4)}
    seconds = {name: side["seconds"] for name, side in side_by_side(sides | own).items()}
    least = min(seconds[name] for name in sides)
    return {"matching": least / seconds["P2"], "every_protocol": least / seconds["every protocol"]}
