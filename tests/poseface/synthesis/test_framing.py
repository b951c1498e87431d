import numpy as np
import pytest

from poseface.data.alignment import Similarity, five_of
from poseface.synthesis.framing import TEMPLATE_IN_CROP, frame
from poseface.synthesis.head import procedural_head
from poseface.synthesis.morphable import Pose

LANDMARKS = procedural_head().mean[procedural_head().landmarks]
WIDE = Pose(translation=(0.5, 0.5, 0), scale=0.03)
NO_SLIP = np.zeros((5, 2))


@pytest.mark.parametrize("yaw_deg", [-90, -20, 65])
def test_aligning_a_view_by_its_landmarks_would_not_move_it(yaw_deg):
    pose = frame(LANDMARKS, WIDE, "landmarks", yaw_deg, 15, NO_SLIP)
    again = Similarity.fitted(five_of(pose.place(LANDMARKS)[:, :2]), TEMPLATE_IN_CROP)
    assert again == pytest.approx((1, 0), abs=1e-6)
    assert (pose.yaw_deg, pose.pitch_deg) == (yaw_deg, 15)


def test_a_crop_from_elsewhere_keeps_its_size_unless_it_is_on_the_template():
    for alignment in (None, "cropped", "box", "rendered"):
        assert frame(LANDMARKS, WIDE, alignment, 60, 0, NO_SLIP).scale == WIDE.scale
    aligned = frame(LANDMARKS, WIDE, "detector", 0, 0, NO_SLIP)
    by_detector = frame(LANDMARKS, aligned, "detector", 60, 0, NO_SLIP)
    assert frame(LANDMARKS, aligned, "cropped", 60, 0, NO_SLIP) == by_detector
