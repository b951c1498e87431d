import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from poseface.data.pose_grid import Angles, Grid
from poseface.data.pose_text import Pose, bins_between, checked, describe
from poseface.errors import InputError

POSES = [Pose(yaw, pitch) for yaw in (-45, -22.5, 0, 45) for pitch in (-30, 0, 30)]
ANGLES = Angles(*np.array(POSES).T)


def named(written):
    return {pose for pose, held in zip(POSES, ANGLES.within(checked(written)), strict=True) if held}


def angles_of(yaws, pitches=None, step_deg=15):
    columns = {"yaw_deg": yaws, "pitch_deg": pitches or [None] * len(yaws)}
    labels = pa.table({name: pa.array(own, pa.float32()) for name, own in columns.items()})
    return Grid.of(labels, step_deg).angles(labels)


@pytest.mark.parametrize(
    "written",
    [
        "yaw -45, 45 pitch -30..0",
        "Yaw: −45°, +45°  Pitch: −30° to 0°",
        "-45 45 pitch -30..<30",
        "pitch -30, 0 yaw -90..<-22.5, 0<..90",
        "yaw -45 pitch -30,0; yaw 45 pitch -30 .. 0",
        {"yaw": ["-45", "45"], "pitch": "-30..0"},
        [{"yaw": "-45", "pitch": ["-30", "0"]}, {"yaw": "45", "pitch": "-30..0"}],
    ],
)
def test_every_way_to_write_a_set_means_the_same(written):
    assert named(written) == {(-45, -30), (-45, 0), (45, -30), (45, 0)}


@pytest.mark.parametrize("written", ["", "yaw", "left", "45..-45", "yaw 0 yaw 1", "0;", "-45-45"])
def test_a_malformed_set_is_refused(written):
    with pytest.raises(ValueError, match="must"):
        checked(written)


@given(st.sets(st.sampled_from(POSES)))
def test_a_description_names_exactly_its_poses(poses):
    assert named(describe(poses)) == poses


@given(st.sets(st.integers(-18, 18), min_size=2))
def test_every_angle_falls_in_exactly_one_bin(steps):
    edges = [5.0 * step for step in steps]
    yaws = np.arange(min(edges), max(edges) + 0.1, 2.5)
    angles = Angles(yaws, yaws * np.nan)
    assert (sum(angles.within(text) for text in bins_between(edges)) == 1).all()


def test_an_angle_on_an_edge_joins_the_more_frontal_bin():
    assert bins_between([-45, -15, 15, 45]) == ["yaw -45..<-15", "yaw -15..15", "yaw 15<..45"]


def test_nominal_angles_stay_and_continuous_ones_are_rounded_towards_frontal():
    assert angles_of([-22.5, -0.0, 67.5]).yaw_deg.tolist() == [-22.5, 0, 67.5]
    rounded = angles_of([-22.5, -7.5, 0.3, 1.0, 7.6, 88.0]).yaw_deg
    assert rounded.tolist() == [-15, 0, 0, 0, 15, 90]


def test_unlabelled_rows_have_no_pose_and_a_table_without_pitches_goes_by_yaw():
    poses, numbers = angles_of([45, None, 0, 0], [0, 0, None, 0]).poses()
    assert (poses, numbers.tolist()) == ([(0, 0), (45, 0)], [1, -1, -1, 0])
    assert angles_of([45, None, 0]).poses()[0] == [(0, None), (45, None)]


def test_an_absent_pose_lists_those_present():
    with pytest.raises(InputError, match=r"yaw 30, .* yaw -45, -22.5, 0, 45 pitch -30, 0, 30\."):
        ANGLES.require("yaw 0, 30", "key", "the data")
