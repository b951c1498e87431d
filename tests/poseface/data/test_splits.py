import pytest
from hypothesis import given
from hypothesis import strategies as st

from poseface.data.poses import is_frontal, is_turned, yaw_bins
from poseface.data.splits import SplitSettings, split_people
from poseface.errors import InputError
from support.makers import labels


@given(st.integers(20, 90), st.integers(1, 6), st.integers(0, 99), st.randoms())
def test_nobody_is_on_two_sides_and_order_changes_nothing(count, folds, seed, random):
    people = [f"p{i}" for i in range(count)]
    settings = SplitSettings(folds=folds)
    split = split_people([*people, "unscorable"], people, settings, seed)
    held_out = [person for fold in split.folds for person in fold]
    assert sorted(split.test + split.development) == sorted([*people, "unscorable"])
    assert len(held_out) == len(set(held_out))
    assert set(held_out) <= set(split.development) - {"unscorable"}
    assert len(split.folds) == folds
    assert folds == 1 or len(held_out) == count - len(split.test)
    random.shuffle(people)
    assert split_people(["unscorable", *people], people, settings, seed) == split


@pytest.mark.parametrize(
    ("count", "faces", "folds"), [(999, 99_999, 5), (1000, 0, 1), (337, 100_000, 1)]
)
def test_large_data_has_one_fold_by_default(count, faces, folds):
    people = list(map(str, range(count)))
    assert len(split_people(people, people, SplitSettings(), 0, faces=faces).folds) == folds


def test_too_few_people_are_refused_with_the_arithmetic():
    with pytest.raises(InputError, match=r"10 people.*2 to test, 1 to validate"):
        split_people("abcdefghij", "abcdefghij", SplitSettings(), 0)


def test_every_known_yaw_is_frontal_or_in_one_bin():
    faces = labels([("a", yaw) for yaw in (0, -5, 5.5, 15, -15.2, 45.00001, -90, None)])
    assert is_frontal(faces).tolist() == [True, True] + [False] * 6
    assert yaw_bins(faces.filter(is_turned(faces))).tolist() == [15, 15, 30, 45, 90]
