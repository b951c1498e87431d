from itertools import combinations

import cv2
import numpy as np
import pytest

from poseface.synthesis.head import procedural_head
from poseface.synthesis.morphable import Pose
from poseface.synthesis.portraits import Person, render_faces
from poseface.synthesis.views import RenderSettings, plan_views

SETTINGS = RenderSettings(people=6)


@pytest.fixture(scope="module")
def faces():
    return list(render_faces(SETTINGS))


def test_faces_follow_the_plan(faces):
    for face, view in zip(faces, plan_views(SETTINGS), strict=True):
        assert (face.identity, face.capture) == (view.identity, view.capture)
        assert (face.yaw_deg, face.pitch_deg) == (view.yaw_deg, view.pitch_deg)
        assert (face.image.shape, face.image.dtype) == ((112, 112, 3), np.uint8)
        assert (face.synthetic, face.alignment) == (True, "rendered")


def test_photos_depend_on_the_seed_and_not_on_the_number_of_people(faces):
    for again, face in zip(render_faces(RenderSettings(people=2)), faces[:32], strict=True):
        assert np.array_equal(again.image, face.image)
        assert np.array_equal(again.landmarks, face.landmarks)
    assert not np.array_equal(next(render_faces(RenderSettings(seed=1))).image, faces[0].image)


def test_the_stored_pose_explains_the_stored_landmarks(faces):
    model = procedural_head()
    identity = Person.sample(SETTINGS.seed, 0).identity
    # The top of the nose, which expressions leave alone, and the jaw by the ears.
    rigid = [27, 28, 0, 16]
    for face in faces[:16]:
        pose = Pose(face.yaw_deg, face.pitch_deg, face.roll_deg, face.translation, face.scale)
        neutral = model.project_landmarks(identity, np.zeros(29), pose)
        np.testing.assert_allclose(face.landmarks[rigid], neutral[rigid], atol=0.5 / 112)
        np.testing.assert_allclose(face.landmarks, neutral, atol=8 / 112)


def test_the_features_stay_in_frame(faces):
    features = np.array([face.landmarks[17:] for face in faces])
    assert 0.03 < features.min() < features.max() < 0.97


def test_backdrops_differ_more_between_captures_than_within(faces):
    gaps = {True: [], False: []}
    for a, b in combinations([face for face in faces if abs(face.yaw_deg) <= 5], 2):
        if a.identity == b.identity:
            gap = np.abs(a.image[:4, :4].astype(int) - b.image[:4, :4]).mean()
            gaps[a.capture == b.capture].append(gap)
    assert np.mean(gaps[False]) > 1.5 * np.mean(gaps[True])


def test_yunet_finds_the_frontal_faces_where_the_landmarks_say(faces, assets):
    margin_px = 24
    detector = cv2.FaceDetectorYN.create(str(assets / "models/yunet.onnx"), "", (160, 160), 0.7)
    errors_px = []
    for face in faces:
        if abs(face.yaw_deg) <= 5:
            padded = np.pad(face.image[..., ::-1], [(margin_px,) * 2] * 2 + [(0, 0)], "edge")
            _, found = detector.detect(padded)
            assert found is not None
            points = 112 * face.landmarks + margin_px
            five = [points[36:42].mean(0), points[42:48].mean(0), *points[[30, 48, 54]]]
            errors_px.append(np.linalg.norm(found[0, 4:14].reshape(5, 2) - five, axis=1))
    # YuNet puts the corners of these mouths about 4 px above where they are drawn.
    np.testing.assert_array_less(np.mean(errors_px, axis=0), [3, 3, 3, 6, 6])
