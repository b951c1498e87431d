import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from poseface.data.selection import Faces
from poseface.data.table import FaceTable
from poseface.stages.first_stage import NetworkTraining
from poseface.training.lanes import Lanes
from poseface.training.worker import Worker
from support.stages import EVERYONE, tiny


@given(st.integers(4, 3000), st.integers(4, 64), st.integers(1, 4))
def test_an_epoch_has_every_face_and_a_worker_only_its_own(faces, batch_size, workers):
    lanes = Lanes(faces, batch_size, seed=0)
    order = lanes.epoch(np.random.default_rng(1))
    assert set(order.flat) == set(range(faces))
    assert order.size < faces + batch_size
    shares = [Worker(rank, workers).share(lanes.count) for rank in range(workers)]
    assert sum(len(lanes.faces_of(share)) for share in shares) == faces
    for share in shares:
        assert set(order[:, share].flat) == set(lanes.faces_of(share))


def test_batches_mix_people_who_are_stored_together_and_differ_by_epoch():
    lanes = Lanes(50_000, 128, seed=0)
    first, second = (lanes.epoch(np.random.default_rng(epoch)) for epoch in (1, 2))
    assert np.mean([len(set(batch // 50)) for batch in first]) > 115
    assert max(len(set(first[0]) & set(batch)) for batch in second) < 8


def test_two_workers_read_half_of_the_images_each(heads, monkeypatch):
    read, images = [], FaceTable.images
    monkeypatch.setattr(FaceTable, "images", lambda t, rows: read.append(rows) or images(t, rows))
    for rank in range(2):
        NetworkTraining(Faces([heads]), EVERYONE, (), *tiny(), 0, Worker(rank, 2))
    assert list(map(len, read)) == [48, 48]
    assert sorted(np.concatenate(read)) == list(range(96))
