from dataclasses import replace

import numpy as np
import pytest

from poseface.data.alignment import five_of
from poseface.synthesis.fitting import Fit, Fitter, Marks
from poseface.synthesis.head import procedural_head
from support.shapes import rendered

HEAD = procedural_head()
FITTER = Fitter(HEAD)
NO_SHAPE = np.zeros(30), np.zeros(29)


@pytest.fixture(scope="module")
def faces():
    return rendered(10, 2, 6)


def shape_error_cm(face, identity, expression):
    true = HEAD.shape(face.shape_parameters, face.expression_parameters)
    return np.linalg.norm(HEAD.shape(identity, expression) - true, axis=1)[HEAD.landmarks].mean()


def test_68_points_give_every_yaw_within_2_degrees_and_a_better_shape_than_the_mean(faces):
    fits = [FITTER.fit(Marks(face.landmarks)) for face in faces]
    misses = [abs(fit.pose.yaw_deg - face.yaw_deg) for fit, face in zip(fits, faces, strict=True)]
    print(f"yaw: mean {np.mean(misses):.2f}°, most {max(misses):.2f}°")
    assert max(abs(face.yaw_deg) for face in faces) > 85
    assert max(misses) < 2
    fitted = [shape_error_cm(a, b.identity, b.expression) for a, b in zip(faces, fits, strict=True)]
    assert np.mean(fitted) < 0.7 * np.mean([shape_error_cm(f, *NO_SHAPE) for f in faces])
    assert all(0 <= fit.expression.min() <= fit.expression.max() <= 1 for fit in fits)


def test_5_points_give_a_rough_pose_and_little_shape(faces):
    fits = [FITTER.fit(Marks(five_of(face.landmarks))) for face in faces]
    misses = [abs(fit.pose.yaw_deg - face.yaw_deg) for fit, face in zip(fits, faces, strict=True)]
    print(f"yaw: mean {np.mean(misses):.2f}°, most {max(misses):.2f}°")
    assert np.mean(misses) < 4
    assert np.std([fit.identity for fit in fits]) < 0.4


def test_a_given_shape_is_kept_and_placed(faces):
    for face in faces[:8]:
        shape = Fit(face.shape_parameters, face.expression_parameters, None)
        fit = FITTER.fit(Marks(face.landmarks), shape)
        np.testing.assert_array_equal(fit.identity, shape.identity)
        expected = (face.yaw_deg, face.pitch_deg, face.roll_deg)
        assert tuple(vars(fit.pose).values())[:3] == pytest.approx(expected, abs=0.1)
        assert fit.error < 1e-3


def test_only_a_face_without_a_yaw_gets_an_estimate_and_is_marked(faces):
    face = faces[3]
    assert FITTER.with_pose(face) is face
    guessed = FITTER.with_pose(replace(face, yaw_deg=None, roll_deg=None))
    assert guessed.yaw_deg == pytest.approx(face.yaw_deg, abs=2)
    assert (guessed.pose_estimated, guessed.pitch_deg) == (True, face.pitch_deg)
    five = {"landmarks": None, "five_points": five_of(face.landmarks), "alignment": "landmarks"}
    rough = FITTER.with_pose(replace(face, yaw_deg=None, pitch_deg=None, **five))
    assert (rough.yaw_deg, rough.pitch_deg) == (pytest.approx(face.yaw_deg, abs=10), None)
    for landmarks in (None, np.ones((68, 2)), np.full((68, 2), np.nan)):
        assert FITTER.with_pose(replace(face, yaw_deg=None, landmarks=landmarks)).yaw_deg is None


@pytest.mark.parametrize("count", [5, 68])
def test_points_of_no_face_give_a_finite_fit(count):
    random = np.random.default_rng(0)
    line = np.linspace((0, 0), (1, 1), count)
    fits = [FITTER.fit(Marks(points)) for points in (line, *random.random((20, count, 2)))]
    assert np.isfinite([(fit.error, fit.pose.yaw_deg, fit.pose.scale) for fit in fits]).all()
    assert np.median([fit.error for fit in fits]) > 0.1
