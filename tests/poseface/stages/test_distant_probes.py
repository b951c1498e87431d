"""With `probe_px`, every score is that of a table whose turned faces were shrunk beforehand."""

import numpy as np
import pyarrow.parquet as pq
import pytest

from poseface.data.poses import is_turned
from poseface.data.selection import Selection, from_afar, is_among
from poseface.methods.model import Embedded, Untrained
from poseface.stages.artefacts import FeatureCache
from poseface.stages.evaluation import score_test_people, validate
from poseface.stages.trial import cross_validate
from poseface.training.worker import Worker
from support.makers import linear_recogniser
from support.stages import PEOPLE, SCORING, cache, first_stage, tiny, tiny_head

HELD_OUT = PEOPLE[2:6]


def scores(out, heads, backbone, probe_px):
    backbone, settings = tiny(backbone=backbone, epochs=1, embedding_size=256)
    scoring = SCORING.with_(probe_px=probe_px)
    features = cache(out / "untrained", heads, Untrained(backbone, 0), probe_px=probe_px)
    untrained = Embedded(features, [])
    first = first_stage(out, heads, backbone, settings, validation=HELD_OUT, scoring=scoring)
    baseline = validate(out, Worker(), model=untrained, validation=[HELD_OUT], scoring=scoring)
    trial = cross_validate(
        Worker(),
        folds=[first.fold],
        scoring=scoring,
        settings=tiny_head(epochs=1, distant_peers=False).after(settings),
        seed=0,
    )
    models = {"untrained": (untrained, scoring), "embedding": (first.embedded, scoring)}
    score_test_people(out, Worker(), models=models, people=PEOPLE)
    probes = pq.read_table(f"{out}/probes.parquet").to_pylist()
    test = [row for row in probes if row["identity"] in HELD_OUT]
    return {"embedding": first.history, "baseline": baseline, "trial": trial, "test": test}


def shrink_held_out_probes(monkeypatch):
    batches = Selection.batches

    def shrunk(faces, size, rows):
        pixels = np.concatenate(list(batches(faces, size, rows)))
        probes = (is_turned(faces.labels) & is_among(faces.labels, HELD_OUT))[rows]
        if probes.any():
            pixels[probes] = from_afar(pixels[probes], 6)
        yield from np.split(pixels, range(64, len(pixels), 64))

    monkeypatch.setattr(Selection, "batches", shrunk)


@pytest.mark.parametrize("frozen", [False, True])
def test_probes_and_only_probes_are_seen_from_afar(heads, folder, monkeypatch, frozen):
    linear_recogniser(folder / "m.onnx")
    # After one epoch, CASIA-Net gives all faces one feature, from near and from far.
    backbone = f"{folder}/m.onnx" if frozen else "support.own_code:small_net"
    near, far = (scores(folder / str(side), heads, backbone, side) for side in (None, 6))
    for place in ("baseline", "trial"):
        sharp = [step["score"].pop("sharp_rank1") for step in far[place]]
        assert sharp == [step["score"]["rank1"] for step in near[place]]
    for model in ("untrained", "embedding"):
        sharp = [row.pop(f"sharp {model}") for row in far["test"]]
        assert sharp == [row[model] for row in near["test"]]
    shrink_held_out_probes(monkeypatch)
    assert far == scores(folder / "plain", heads, backbone, None)
    assert all(far[place] != near[place] for place in far)


def test_a_mirror_is_never_taken_for_the_distant_view(heads, folder):
    cache(folder, heads, Untrained(tiny()[0], 0))
    with pytest.raises(ValueError, match="probe_px is 6, but"):
        FeatureCache(folder).read().lined_up(SCORING.with_(probe_px=6), HELD_OUT)
