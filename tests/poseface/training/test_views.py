"""Synthetic views in training and in scoring."""

import numpy as np
import pyarrow as pa

from poseface.data.selection import VIEW, joined
from poseface.evaluation.lineup import line_up
from poseface.training.sampling import Views
from poseface.training.trainees import Trainees


def labels(rows):
    """From (identity, yaw, source, whether it is a view)."""
    names = ("identity", "yaw_deg", "source", VIEW)
    fixed = {"pitch_deg": 0.0, "capture": "1"}
    return pa.Table.from_pylist([dict(zip(names, row, strict=True)) | fixed for row in rows])


def test_views_take_their_share_of_each_batch_from_the_same_people():
    classes = np.array([*np.repeat([0, 1, 2], 4), 1, 0, 1, 0, 0])
    random, views = np.random.default_rng(0), Views(classes, photos=12, share=0.75)
    batches = random.integers(8, size=(50, 8))
    mixed = views.mixed_into(batches, random)
    assert ((mixed >= 12).sum(1) == 6).all()
    assert (classes[mixed] == classes[batches]).all()
    assert set(mixed[mixed >= 12]) == set(range(12, 17))
    assert (views.mixed_into(batches * 0 + 9, random) == 9).all()
    assert views.with_those_of(np.array([5, 9])).tolist() == [5, 9, 12, 14]


def test_a_view_trains_only_if_its_person_does():
    rows = [("a", 0.0, "1", False), ("a", 45.0, "2", False), ("b", 0.0, "3", False)]
    rows += [("a", 30.0, "1", True), ("b", 30.0, "3", True)]
    table = joined([labels(rows[:1]), labels(rows)])

    def training(**settings):
        return np.flatnonzero(Trainees(**settings).rows(table, ["b"])).tolist()

    assert training() == [0, 1, 2, 4]
    assert training(poses="-5..5") == [0, 1, 4]
    assert training(sources="target") == training(sources="others_then_target") == [1, 2, 4]
    assert training(sources="others") == [0]


def test_views_are_probes_only_for_want_of_real_ones_and_then_of_another_photo_if_possible():
    rows = [("a", 0.0, "2", False), ("a", 0.0, "1", False), ("b", 0.0, "3", False)]
    rows += [(name, yaw, source, True) for name, _, source, _ in rows for yaw in (5.0, 45.0)]
    lineup = line_up(labels(rows), "views")
    assert (lineup.gallery.tolist(), lineup.probes.tolist()) == ([1, 2], [4, 8])
    lineup = line_up(labels([*rows, ("a", 90.0, "4", False)]), "shared")
    assert (lineup.gallery.tolist(), lineup.probes.tolist()) == ([0, 1, 2], [9])
