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
from poseface.models.recogniser import Recogniser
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
    recogniser = Recogniser(Location.of(assets / "models/mobilefacenet.onnx"), threads=1)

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


@pytest.mark.parametrize("yaw_deg", [15, 30, 45, 60, 75, 90])
def test_the_detector_finds_the_stated_yaw_and_would_keep_the_crop(
    assets, detector, views, yaw_deg
):
    fitter, found = Fitter(ict_model(assets)), []
    for view in either_side(views, yaw_deg)[::5]:
        padded = cv2.copyMakeBorder(view.image, *[MARGIN_PX] * 4, cv2.BORDER_REPLICATE)
        points = detector.five_points(padded) - MARGIN_PX
        seen_deg = fitter.fit(Marks((points + 0.5) / 112, by_detector=True)).pose.yaw_deg
        again = Similarity.fitted(points, TEMPLATE)
        moved_px = np.linalg.norm(again.move(TEMPLATE) - TEMPLATE, axis=1).mean()
        off_px = np.linalg.norm(points + 0.5 - 112 * five_of(view.landmarks), axis=1).mean()
        found.append((seen_deg * np.sign(view.yaw_deg), abs(again.slope), moved_px, off_px))
    seen_deg, zoom, moved_px, off_px = np.transpose(found)
    print(
        f"{yaw_deg}°: seen {np.median(seen_deg):.1f}°, off by {np.abs(seen_deg - yaw_deg).mean():.1f}°;"
        f" zoom {np.median(zoom):.3f}, moved {np.median(moved_px):.1f} px; {off_px.mean():.1f} px"
    )
    assert np.abs(seen_deg - yaw_deg).mean() < 10
    assert seen_deg.min() > 0
    assert np.median(zoom) == pytest.approx(1, abs=0.06)
    assert np.median(moved_px) < 4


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
