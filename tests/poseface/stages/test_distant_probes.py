"""With `probe_px`, every score is that of a table whose turned faces were shrunk beforehand."""

import numpy as np
import pyarrow.parquet as pq
import pytest
from poseface.stages.reconstruction import cross_validate
from poseface.stages.scoring import score_test_people, validate

from poseface.data.poses import is_turned
from poseface.data.selection import Selection, from_afar, is_among
from poseface.stages.artefacts import FeatureCache
from poseface.stages.features import backbone_features
from poseface.training.settings import EmbeddingSettings, ReconstructionSettings
from poseface.training.worker import Worker
from support.makers import linear_recogniser
from support.stages import PEOPLE, TINY, cache, embed

HELD_OUT = PEOPLE[2:6]


def scores(out, heads, backbone, probe_px):
    settings = EmbeddingSettings(**TINY, backbone=backbone)
    untrained, distant = out / "untrained", {"probe_px": probe_px}
    faces = {"tables": [heads], "people": PEOPLE, "mirrored": settings.frozen}
    backbone_features(untrained, Worker(), **faces, settings=settings, seed=0, **distant)
    trunk = {"backbone": backbone, "frozen_features": untrained if settings.frozen else None}
    embedding = embed(out, heads, validation=HELD_OUT, epochs=1, **trunk, **distant)
    rich = cache(out / "rich", heads, out, **trunk, **distant)
    scoring = {"captures": "shared", **distant}
    baseline = validate(out, Worker(), models=[(untrained, None)], validation=[HELD_OUT], **scoring)
    trial = cross_validate(
        Worker(),
        embeddings=[out],
        features=[rich],
        validation=[HELD_OUT],
        settings=ReconstructionSettings(epochs=1, precision="float32"),
        seed=0,
        **scoring,
    )
    models = {"untrained": (untrained, None), "embedding": (rich, out)}
    score_test_people(out, Worker(), models=models, **scoring)
    probes = pq.read_table(f"{out}/probes.parquet").to_pylist()
    test = [row for row in probes if row["identity"] in HELD_OUT]
    return {"embedding": embedding, "baseline": baseline, "trial": trial, "test": test}


def shrink_held_out_probes(monkeypatch):
    batches = Selection.batches

    def shrunk(faces, size, rows):
        pixels = np.concatenate(list(batches(faces, size, rows)))
        probes = (is_turned(faces.labels) & is_among(faces.labels, HELD_OUT))[rows]
        pixels[probes] = from_afar(pixels[probes], 6)
        yield from np.split(pixels, range(64, len(pixels), 64))

    monkeypatch.setattr(Selection, "batches", shrunk)


@pytest.mark.parametrize("frozen", [False, True])
def test_probes_and_only_probes_are_seen_from_afar(heads, folder, monkeypatch, frozen):
    linear_recogniser(folder / "m.onnx")
    # After one epoch, CASIA-Net gives all faces one feature, from near and from far.
    backbone = f"{folder}/m.onnx" if frozen else "support.own_code:small_net"
    near, far = (scores(folder / str(side), heads, backbone, side) for side in (None, 6))
    shrink_held_out_probes(monkeypatch)
    assert far == scores(folder / "plain", heads, backbone, None)
    assert all(far[place] != near[place] for place in far)


def test_a_mirror_is_never_taken_for_the_distant_view(heads, folder):
    faces = {"tables": [heads], "people": HELD_OUT, "mirrored": True}
    backbone_features(folder, Worker(), **faces, settings=EmbeddingSettings(**TINY), seed=0)
    with pytest.raises(ValueError, match="probe_px is 6, but"):
        FeatureCache(folder).read().as_scored(np.arange(2), 6)
