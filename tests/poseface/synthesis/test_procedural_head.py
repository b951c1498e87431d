import numpy as np
import pytest
from scipy.ndimage import binary_fill_holes, label
from scipy.spatial import KDTree

from poseface.synthesis.anatomy import mean_head
from poseface.synthesis.head import EXPRESSIONS, procedural_head
from poseface.synthesis.mesh import vertex_normals
from poseface.synthesis.morphable import Pose
from poseface.synthesis.rasteriser import rasterise

MIRROR = np.array([-1, 1, 1])
IBUG_PAIRS = [
    *((k, 16 - k) for k in range(9)),
    *((17 + k, 26 - k) for k in range(5)),
    *((k, k) for k in (27, 28, 29, 30, 33, 51, 57, 62, 66)),
    *[(31, 35), (32, 34), (36, 45), (37, 44), (38, 43), (39, 42), (40, 47), (41, 46)],
    *[(48, 54), (49, 53), (50, 52), (59, 55), (58, 56), (60, 64), (61, 63), (67, 65)],
]


@pytest.fixture
def model():
    return procedural_head()


@pytest.mark.parametrize(("basis", "modes"), [("identity", 30), ("expression", 29)])
def test_no_mode_is_close_to_a_blend_of_the_others(model, basis, modes):
    offsets = getattr(model, basis)
    assert offsets.shape == (modes, *model.mean.shape)
    assert np.abs(offsets).max(axis=(1, 2)).min() > 0.1
    rows = offsets.reshape(modes, -1)
    assert np.linalg.svdvals(rows / np.linalg.norm(rows, axis=1, keepdims=True)).min() > 0.1


def test_the_mean_is_symmetric(model):
    distance_cm, _ = KDTree(model.mean).query(model.mean * MIRROR)
    assert distance_cm.max() < 1e-4


def test_anyones_landmarks_mirror_in_ibug_order(model):
    identity = np.random.default_rng(0).normal(size=30)
    points = model.shape(identity, np.zeros(29))[model.landmarks]
    left, right = np.transpose(IBUG_PAIRS)
    assert len({*left, *right}) == len(set(model.landmarks)) == 68
    assert points[left, 0].max() < 1e-4
    np.testing.assert_allclose(points[left] * MIRROR, points[right], atol=1e-4)


def test_the_profile_has_a_nose_lips_and_a_chin(model):
    z = model.mean[model.landmarks, 2]
    assert z[30] > max(z[27], z[33]) + 1
    assert min(z[51], z[57]) > z[8] > model.mean[mean_head().neck, 2].max() + 1


def test_opening_the_jaw_parts_the_lips(model):
    expression = np.eye(29)[EXPRESSIONS.index("jaw open")]
    moved_cm = (model.shape(np.zeros(30), expression) - model.mean)[model.landmarks, 1]
    assert moved_cm[66] < -0.8
    assert moved_cm[62] == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize("yaw_deg", [-90, -40, 0, 65, 180])
def test_the_head_is_one_solid_whose_triangles_face_outwards(model, yaw_deg):
    pose = Pose(yaw_deg, 10, translation=(48, 48, 0), scale=3)
    facing = vertex_normals(mean_head().mesh) @ pose.rotation[2:].T
    raster = rasterise(pose.place(model.mean), model.triangles, facing, np.zeros((80, 96, 1)))
    drawn = np.isfinite(raster.depth)
    assert label(drawn)[1] == 1
    assert np.array_equal(binary_fill_holes(drawn), drawn)
    assert (raster.values[drawn] > 0).mean() > 0.995
