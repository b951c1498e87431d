import numpy as np

from poseface.training.pairs import PairSampler, in_any_pair, without_repeats
from support.makers import labels


def test_pairs_are_a_frontal_reference_and_a_turned_peer_of_one_training_person():
    rows = [("b", 5), ("b", -6), ("b", 0), ("a", 90), ("a", None), ("c", -2), ("c", 45)]
    rows += [("d", 45), ("e", 0)]
    assert np.flatnonzero(in_any_pair(labels(rows))).tolist() == [0, 1, 2, 5, 6]
    pairs = PairSampler(labels(rows))
    references, peers, classes = pairs.draw(np.random.default_rng(0), 10, 10, mirror=True).reshape(
        3, -1
    )
    assert set(zip(references % 9, peers % 9, classes, strict=True)) == {
        (0, 1, 1),
        (2, 1, 1),
        (5, 6, 2),
    }
    assert 25 < (peers >= 9).sum() < 75
    assert pairs.draw(np.random.default_rng(0), 10, 10, mirror=False).max() < 9


def test_a_person_has_one_reference_a_step_and_each_is_computed_once():
    rows = [(person, yaw) for person in "abc" for yaw in (0, 1, 2, 45, 90)]
    pairs = PairSampler(labels(rows))
    references, _, classes = pairs.draw(np.random.default_rng(0), 300, 5, mirror=True)
    different, which = without_repeats(references)
    np.testing.assert_array_equal(np.take_along_axis(different, which, 1), references)
    assert (which.max(1) + 1).tolist() == [len(set(step)) for step in classes]
    counts = np.unique(references, return_counts=True)[1]
    assert len(counts) == 18
    assert counts.max() < 2 * counts.min()
