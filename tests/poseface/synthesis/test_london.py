"""Views of real photos, with MobileFaceNet and YuNet as the judges."""

import cv2
import numpy as np
import pytest

from poseface.data.alignment import TEMPLATE, Similarity, five_of
from poseface.data.detector import Detector
from poseface.data.importers import find_dataset
from poseface.data.importers.cropping import Cropper
from poseface.data.importers.dataset import Options
from poseface.location import Location
from poseface.models.recogniser import open_recogniser
from poseface.synthesis.fitting import Fitter, Marks
from poseface.synthesis.settings import SynthesisSettings
from poseface.synthesis.variants import Turner
from support.shapes import ict_model

MARGIN_PX = 40


@pytest.fixture(scope="module")
def detector(assets):
    return Detector(Location.of(assets / "models/yunet.onnx"))


@pytest.fixture(scope="module")
def london(assets, detector):
    """The frontal faces, neutral and then smiling, and some turned ones."""
    found = find_dataset("london", Location.of(assets / "data/london"), Options())
    frontal = [photo for photo in found.photos if photo.yaw_deg == 0]
    turned = [photo for photo in found.photos if photo.yaw_deg][::7]
    crop = Cropper(found, Options(), detector).face
    return list(map(crop, frontal)), list(map(crop, turned))


@pytest.fixture(scope="module")
def views(assets, london):
    """By yaw, a view of each frontal face."""
    settings = SynthesisSettings(step_deg=15)
    made = list(map(Turner(ict_model(assets), settings).views, london[0]))
    return {yaw: [own[n] for own in made] for n, (yaw, _) in enumerate(settings.angles_deg)}


def either_side(views, yaw_deg):
    return [views[yaw_deg * (-1) ** n][n] for n in range(len(views[yaw_deg]))]


def test_mobilefacenet_knows_the_views_by_the_photos_of_the_other_expression(assets, london, views):
    recogniser = open_recogniser(Location.of(assets / "models/mobilefacenet.onnx"), threads=1)

    def embed(faces):
        vectors = np.concatenate([recogniser(face.image[None]) for face in faces])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    photos, gallery = london[0], embed(london[0])
    people, moods = np.array([(face.identity, face.expression) for face in photos]).T
    for yaw_deg, least in {45: 0.95, 75: 0.8}.items():
        scores = embed(either_side(views, yaw_deg)) @ gallery.T
        rank1 = np.mean(people[np.where(moods[:, None] == moods, -1, scores).argmax(1)] == people)
        print(f"{yaw_deg}°: rank-1 {rank1:.3f} of {len(photos)} views")
        assert rank1 >= least


@pytest.fixture(scope="module")
def look(assets, detector):
    """For each face, as if it were turned right: the yaw that the detector's points give, and the
    zoom, roll and shift with which the importer would crop it anew."""
    fitter = Fitter(ict_model(assets))

    def look(face):
        padded = cv2.copyMakeBorder(face.image, *[MARGIN_PX] * 4, cv2.BORDER_REPLICATE)
        points, side = detector.five_points(padded) - MARGIN_PX, np.sign(face.yaw_deg)
        seen_deg = fitter.fit(Marks((points + 0.5) / 112, by_detector=True)).pose.yaw_deg
        again = Similarity.fitted(points, TEMPLATE)
        x, y = (again.move(TEMPLATE) - TEMPLATE).mean(0)
        return side * seen_deg, abs(again.slope), side * again.clockwise_deg, side * x, y

    return lambda faces: np.array(list(map(look, faces)))


def test_the_detector_sees_each_view_s_yaw_as_well_as_a_real_crop_s(london, views, look):
    real_deg = np.abs(look(london[1])[:, 0] - [abs(face.yaw_deg) for face in london[1]]).mean()
    medians_deg = []
    for yaw_deg in range(15, 91, 15):
        seen_deg = look(either_side(views, yaw_deg)[::5])[:, 0]
        off_deg = np.abs(seen_deg - yaw_deg).mean()
        print(
            f"{yaw_deg}°: seen {np.median(seen_deg):.0f}°, off {off_deg:.1f}°, real {real_deg:.1f}°"
        )
        assert seen_deg.min() > 0
        assert off_deg < min(real_deg, 15)
        medians_deg.append(np.median(seen_deg))
    assert np.diff(medians_deg).min() > 5


@pytest.mark.parametrize("yaw_deg", [45, 90])
def test_views_are_framed_as_real_photos_are(london, views, look, yaw_deg):
    real = [face for face in london[1] if abs(face.yaw_deg) == yaw_deg]
    made, real = (np.median(look(f), 0) for f in (either_side(views, yaw_deg)[::3], real))
    print(f"{yaw_deg}°: views {made.round(2).tolist()}, real {real.round(2)}")
    assert (np.abs(made - real)[1:] < (0.05, 3, 3, 3)).all()


def test_templates_give_68_points_that_agree_with_the_detector_but_do_not_place_the_crop(london):
    marked = [face for face in london[0] if face.landmarks is not None]
    assert {(face.expression, face.alignment) for face in marked} == {("neutral", "detector")}
    apart = [np.linalg.norm(five_of(face.landmarks) - face.five_points, axis=1) for face in marked]
    assert (len(marked), 112 * np.mean(apart) < 4) == (78, True)


def test_five_points_tell_the_pose_of_real_photos(assets, london):
    fitter, faces = Fitter(ict_model(assets)), london[0][::3] + london[1]
    for yaw_deg in (-90, -45, 0, 45, 90):
        own = [Marks(face.five_points, True) for face in faces if face.yaw_deg == yaw_deg]
        seen_deg = [fitter.fit(marks).pose.yaw_deg for marks in own]
        print(f"real {yaw_deg}°: seen {np.median(seen_deg):.1f}° ± {np.std(seen_deg):.1f}°")
        assert np.median(seen_deg) == pytest.approx(yaw_deg, abs=15 if yaw_deg else 4)
