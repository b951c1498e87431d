import cv2
import numpy as np
import pytest

from poseface.data.alignment import TEMPLATE, Box, Detector, align, similarity
from poseface.data.images import decode, encode
from poseface.data.importers import align_photos, find_photos
from poseface.errors import InputError
from poseface.location import Location


@pytest.fixture(scope="module")
def detector(assets):
    return Detector(Location.of(assets / "models/yunet.onnx"))


def test_similarity_is_the_least_squares_fit():
    points = np.random.default_rng(0).normal(size=(5, 2)) * 50
    system = [row for x, y in points for row in ((x, -y, 1, 0), (y, x, 0, 1))]
    a, b, x, y = np.linalg.lstsq(system, TEMPLATE.ravel())[0]
    np.testing.assert_allclose(similarity(points, TEMPLATE), [[a, -b, x], [b, a, y]])


@pytest.mark.parametrize("scale", [0.5, 3])
def test_a_turned_and_scaled_photo_lands_on_the_template(assets, detector, scale):
    photo = decode((assets / "data/london/neutral_front/001_03.jpg").read_bytes(), "photo")
    turned = cv2.warpAffine(photo, cv2.getRotationMatrix2D((225, 225), 12, 1), (450, 450))
    crop, method = align(cv2.resize(turned, None, fx=scale, fy=scale), detector, None)
    padded = cv2.copyMakeBorder(crop, 40, 40, 40, 40, cv2.BORDER_REPLICATE)
    assert method == "detector"
    assert np.abs(detector.five_points(padded) - 40 - TEMPLATE).max() < 6


def test_a_missed_face_is_kept_and_flagged(detector):
    photo = np.zeros((200, 300, 3), np.uint8)
    photo[:100, :100] = 255
    crop, method = align(photo, detector, Box(50, 50, 60, 70))
    assert (method, crop.min()) == ("box", 255)
    assert align(photo, detector, None)[1] == "centre"


@pytest.mark.parametrize(
    ("name", "photos", "people", "captures"), [("london", 780, 78, 1), ("pointing04", 2790, 15, 2)]
)
def test_positive_yaw_turns_the_nose_to_the_right(assets, detector, name, photos, people, captures):
    found = find_photos(name, Location.of(assets / "data" / name))
    assert len(found) == photos
    assert len({photo.identity for photo in found}) == people
    assert len({photo.capture for photo in found}) == captures
    for photo in [p for p in found if abs(p.yaw_deg) == 45 and p.pitch_deg == 0][::7]:
        points = detector.five_points(decode(photo.file.read_bytes(), "photo"))
        assert np.sign(points[2, 0] - points[:2, 0].mean()) == np.sign(photo.yaw_deg)


def test_positive_pitch_looks_up(assets, detector):
    nose_height = {30: [], -30: []}
    for photo in find_photos("pointing04", Location.of(assets / "data/pointing04")):
        if photo.yaw_deg == 0 and photo.pitch_deg in nose_height:
            y = detector.five_points(decode(photo.file.read_bytes(), "photo"))[:, 1]
            nose_height[photo.pitch_deg].append((y[3:].mean() - y[2]) / (y[3:] - y[:2]).mean())
    assert np.mean(nose_height[30]) > np.mean(nose_height[-30]) + 0.1


def test_pointing04_aligns_by_its_boxes_without_a_detector(folder):
    image = encode(np.zeros((40, 40, 3), np.uint8))
    for name in ("Person03/person03214-30+15.JPG", "Front/person03146+0+0.jpg", "Person03/x.db"):
        (folder / name).write_bytes(image)
    (folder / "Person03/person03214-30+15.txt").write_bytes(b"x\r\n\r\nFace\r\n20\r\n20\r\n9\r\n9")
    (face,) = align_photos(find_photos("pointing04", folder), folder, None)
    assert (face.identity, face.capture, face.yaw_deg, face.pitch_deg) == ("03", "2", -15, -30)
    assert (face.alignment, face.source) == ("box", "Person03/person03214-30+15.JPG")


def test_bad_sources_are_named(folder):
    with pytest.raises(InputError, match="Did you mean london"):
        find_photos("londn", folder)
    with pytest.raises(InputError, match="no london photos, such as neutral_front"):
        find_photos("london", folder)
    (folder / "neutral_front/001_03.jpg").write_bytes(b"junk")
    with pytest.raises(InputError, match="--detector"):
        next(align_photos(find_photos("london", folder), folder, None))
    with pytest.raises(InputError, match="not a YuNet"):
        Detector(folder / "neutral_front/001_03.jpg")
