import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from poseface.errors import InputError
from poseface.training.sampling import Sampler
from poseface.training.worker import Worker


@given(st.lists(st.integers(1, 9), min_size=4, max_size=40), st.integers(1, 4), st.integers(1, 3))
def test_batches_are_runs_of_one_person_whatever_the_workers(faces, run, workers):
    classes = np.random.default_rng(0).permutation(np.repeat(np.arange(len(faces)), faces))
    order = Sampler(classes, 15, run, 0, Worker()).epoch(np.random.default_rng(1))
    assert set(order.flat) == set(range(len(classes)))
    for each in order.reshape(-1, run):
        assert len(set(classes[each])) == 1
        assert len(set(each)) == min(run, faces[classes[each[0]]])
    parts = []
    for rank in range(workers):
        sampler = Sampler(classes, 15, run, 0, Worker(rank, workers))
        parts.append(sampler.epoch(np.random.default_rng(1))[:, sampler.share])
        assert parts[-1].shape[1] % run == 0
        assert set(parts[-1].flat) <= set(sampler.needed())
    np.testing.assert_array_equal(np.hstack(parts), order)


def test_a_face_has_other_partners_in_other_epochs():
    sampler = Sampler(np.arange(400) // 20, 16, 2, 0, Worker())
    first, second = (
        set(map(frozenset, sampler.epoch(np.random.default_rng(epoch)).reshape(-1, 2)))
        for epoch in (1, 2)
    )
    assert len(first & second) < 0.15 * len(first)


def test_on_large_data_a_worker_needs_little_more_than_its_share():
    classes = np.arange(200_000) // 40
    assert len(Sampler(classes, 128, 2, 0, Worker(0, 4)).needed()) < 0.28 * len(classes)


@pytest.mark.parametrize(("batch_size", "workers", "fewest"), [(7, 1, 8), (8, 3, 12)])
def test_a_batch_that_is_too_small_for_its_runs_is_refused(batch_size, workers, fewest):
    with pytest.raises(InputError, match=f"at least {fewest} faces, but has {batch_size}"):
        Sampler(np.arange(40) // 4, batch_size, 4, 0, Worker(0, workers))
