import numpy as np
import pytest

from poseface.synthesis.morphable import MorphableModel, Pose

NOSE = np.array([[0.0, 0.0, 1.0]])
CROWN = np.array([[0.0, 1.0, 0.0]])


def turn(a, b, angle_deg):
    """(a, b) turned so that b leans towards a."""
    cos, sin = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    return a * cos + b * sin, b * cos - a * sin


def test_equation_1_matches_a_plain_loop():
    rng = np.random.default_rng(0)
    model = MorphableModel(
        mean=rng.normal(size=(70, 3)),
        identity=rng.normal(size=(30, 70, 3)),
        expression=rng.normal(size=(29, 70, 3)),
        triangles=np.array([[0, 1, 2]]),
        landmarks=rng.permutation(70)[:68],
    )
    identity, expression = rng.normal(size=30), rng.random(29)
    pose = Pose(40, -12, 7, translation=(0.5, 0.6, 0.1), scale=0.04)

    expected = model.mean.copy()
    for v, point in enumerate(expected):
        for k in range(30):
            point += identity[k] * model.identity[k, v]
        for k in range(29):
            point += expression[k] * model.expression[k, v]
        x, y, z = point
        y, z = turn(y, z, -12)
        x, z = turn(x, z, 40)
        x, y = turn(x, y, 7)
        point[:] = 0.04 * x + 0.5, -0.04 * y + 0.6, 0.04 * z + 0.1

    np.testing.assert_allclose(model.vertices(identity, expression, pose), expected, atol=1e-12)
    np.testing.assert_allclose(
        model.project_landmarks(identity, expression, pose), expected[model.landmarks, :2]
    )


def test_positive_yaw_turns_the_nose_to_the_right():
    np.testing.assert_allclose(Pose(yaw_deg=90).place(NOSE), [[1, 0, 0]], atol=1e-12)


@pytest.mark.parametrize("yaw_deg", [-90, 0, 45, 90])
def test_positive_pitch_lifts_the_nose_at_any_yaw(yaw_deg):
    assert Pose(yaw_deg, pitch_deg=30).place(NOSE)[0, 1] == pytest.approx(-0.5)


def test_positive_roll_is_clockwise():
    np.testing.assert_allclose(Pose().place(CROWN), [[0, -1, 0]])
    np.testing.assert_allclose(Pose(roll_deg=90).place(CROWN), [[1, 0, 0]], atol=1e-12)
