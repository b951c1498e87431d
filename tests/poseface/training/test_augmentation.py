from dataclasses import replace

import numpy as np
import pyarrow as pa
import torch
from hypothesis import given
from hypothesis import strategies as st

from poseface.data.selection import Selection
from poseface.synthesis.head import procedural_head
from poseface.synthesis.morphable import Pose
from poseface.training.augmentation import geometry_of, move_geometry, move_pixels, normalisation
from poseface.training.supervision import supervision
from support.makers import noise_table


@given(st.booleans(), st.integers(-3, 3), st.integers(-3, 3))
def test_pixels_and_labels_move_together(mirror, right, down):
    pixels = torch.arange(12 * 12 * 3).view(1, 12, 12, 3)
    mirror, shift = torch.tensor([mirror]), torch.tensor([[right, down]])
    moved = move_pixels(pixels, mirror, shift)[0].numpy()
    padded = np.pad(pixels[0].flip(1) if mirror else pixels[0], [(3, 3), (3, 3), (0, 0)], "edge")
    np.testing.assert_array_equal(moved, padded[3 - down : 15 - down, 3 - right : 15 - right])

    geometry, nose = torch.zeros(1, 143), slice(7 + 2 * 30, 9 + 2 * 30)
    geometry[0, nose] = torch.tensor([4.5, 7.5]) / 12
    x, y = (move_geometry(geometry, mirror, shift / 12)[0, nose] * 12).int()
    np.testing.assert_array_equal(moved[y, x], pixels[0, 7, 4])


def test_mirrored_labels_are_those_of_the_head_turned_the_other_way():
    head = procedural_head()

    def geometry(pose):
        angles = (pose.yaw_deg, pose.pitch_deg, pose.roll_deg)
        landmarks = pose.place(head.mean[head.landmarks])[:, :2].ravel()
        return torch.tensor([[*angles, *pose.translation, pose.scale, *landmarks]]).float()

    pose = Pose(40, 10, 7, (0.4, 0.5, 0.1), 0.04)
    other = replace(pose, yaw_deg=-40, roll_deg=-7, translation=(0.6, 0.5, 0.1))
    mirrored = move_geometry(geometry(pose), torch.tensor([True]), torch.zeros(1, 2))
    torch.testing.assert_close(mirrored, geometry(other), atol=1e-4, rtol=0)


def test_targets_are_normalised_and_masked_by_component(heads, folder):
    yaw_only = geometry_of(Selection([noise_table(folder)]).labels)
    assert normalisation(yaw_only, yaw_only)[1].isfinite().tolist() == [True] + [False] * 142

    mixed = geometry_of(Selection([heads, folder]).labels)
    mean, deviation = normalisation(mixed, mixed)
    targets = ((mixed - mean) / deviation).numpy()
    assert np.isfinite(targets[:96]).all()
    assert np.isfinite(targets[96:]).sum(axis=1).tolist() == [2] * 48
    np.testing.assert_allclose(np.nanmean(targets, axis=0), 0, atol=1e-3)
    np.testing.assert_allclose(np.nanstd(targets, axis=0), 1, atol=1e-3)


def test_supervision_names_the_terms_that_normalisation_leaves_unmasked(heads, folder):
    full, yaw_only = (Selection([table]).labels for table in (heads, noise_table(folder)))
    unknown = yaw_only.set_column(
        yaw_only.column_names.index("yaw_deg"), "yaw_deg", pa.nulls(len(yaw_only), pa.float32())
    )
    for labels, expected in [
        (full, (True, True)),
        (yaw_only, (True, False)),
        (unknown, (False, False)),
        (full.take([0, 0]), (False, False)),
    ]:
        used = normalisation(geometry_of(labels), geometry_of(labels))[1].isfinite()
        assert supervision(labels) == expected == (used[:7].any(), used[7:].any())
