from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import binary_erosion, binary_fill_holes

from poseface.synthesis.fitting import Fitter, Marks
from poseface.synthesis.framing import frame
from poseface.synthesis.head import procedural_head
from poseface.synthesis.renderer import render_view
from poseface.synthesis.texture import texture
from support.shapes import ict_model, rendered
from support.z_buffer import plain_view

MAGENTA = (255, 0, 255)


@pytest.fixture(params=["procedural", "ict", "mask"])
def model(request):
    if request.param == "procedural":
        return procedural_head()
    whole = ict_model(request.getfixturevalue("assets"))
    if request.param == "ict":
        return whole
    front = np.flatnonzero(whole.mean[:, 2] > 3)
    triangles = whole.triangles[np.isin(whole.triangles, front).all(1)]
    return replace(
        whole,
        mean=whole.mean[front],
        identity=whole.identity[:, front],
        expression=whole.expression[:, front],
        triangles=np.searchsorted(front, triangles),
        landmarks=np.searchsorted(front, whole.landmarks),
    )


def posed(head, fit, yaw_deg, pitch_deg=0):
    return frame(head.landmarks_cm, fit.pose, "detector", yaw_deg, pitch_deg, np.zeros((5, 2)))


def textured(model, face):
    fit = Fitter(model).fit(Marks.of(face))
    return texture(model, fit, face.image), fit


def test_views_equal_the_numpy_z_buffer(model):
    head, fit = textured(model, rendered(10, 2, 6)[0])
    for angles in [(-90, 0), (-35, 20), (5, 0), (60, -15)]:
        pose = posed(head, fit, *angles)
        apart = np.abs(render_view(head, pose) - plain_view(head, pose).astype(int)).max(-1)
        # Where two surfaces are equally near, rounding may pick either.
        assert (apart > 1).sum() <= 3


def test_at_its_own_pose_a_view_is_the_photo(model):
    face = rendered(10, 2, 6)[8]
    head, fit = textured(model, face)
    apart = np.abs(render_view(head, fit.pose) - face.image.astype(int))
    assert apart[40:85, 36:76].mean() < 3


def test_no_background_shows_through_a_head_with_an_open_mouth(model):
    face = rendered(10, 2, 6)[0]
    fit = Fitter(model).fit(Marks.of(face))
    fit = replace(fit, expression=0.6 * np.eye(29)[24 if model.name == "procedural" else 0])
    head = texture(model, fit, face.image)
    head = replace(head, backdrop=np.zeros_like(head.backdrop) + np.float32(MAGENTA))
    for yaw_deg in range(-90, 91, 15):
        behind = (render_view(head, posed(head, fit, yaw_deg)) == MAGENTA).all(-1)
        assert not binary_erosion(binary_fill_holes(~behind) & behind, np.ones((2, 2))).any()
        if abs(yaw_deg) == 90:
            assert not behind[35:70, 0 if yaw_deg > 0 else -1].any()


def test_a_hidden_cheek_takes_the_colours_of_the_other():
    model = procedural_head()
    face = next(face for face in rendered(10, 2, 6) if 30 < face.yaw_deg < 45)
    fit = Fitter(model).fit(Marks.of(face))
    points = 112 * model.vertices(fit.identity, fit.expression, fit.pose)
    near, far = (np.linalg.norm(model.mean - (x, -1, 3), axis=1).argmin() for x in (-6.6, 6.6))
    photo, (x, y) = face.image.copy(), points[near, :2].astype(int)
    photo[y - 3 : y + 4, x - 3 : x + 4] = (200, 20, 20)
    red, green, _ = texture(model, fit, photo).attributes[far, 3:]
    assert red > 5 * green
