"""London and Pointing'04, with YuNet as the judge of signs and crops."""

import pickle

import cv2
import numpy as np
import pytest

from poseface.data.alignment import TEMPLATE, Similarity
from poseface.data.detector import Detector
from poseface.data.images import decode
from poseface.data.importers import find_dataset
from poseface.data.importers.dataset import Options
from poseface.errors import InputError
from poseface.location import Location
from support.photos import encoded, imported


@pytest.fixture(scope="module")
def detector(assets):
    return Detector(Location.of(assets / "models/yunet.onnx"))


def find(assets, name):
    return find_dataset(name, Location.of(assets / "data" / name), Options())


def test_similarity_is_the_least_squares_fit():
    points = np.random.default_rng(0).normal(size=(5, 2)) * 50
    system = [row for x, y in points for row in ((x, -y, 1, 0), (y, x, 0, 1))]
    a, b, x, y = np.linalg.lstsq(system, TEMPLATE.ravel())[0]
    assert Similarity.fitted(points, TEMPLATE) == pytest.approx((complex(a, b), complex(x, y)))


@pytest.mark.parametrize("scale", [0.5, 3])
def test_a_turned_and_scaled_photo_lands_on_the_template(assets, detector, folder, scale):
    photo = decode((assets / "data/london/neutral_front/001_03.jpg").read_bytes(), "photo")
    turned = cv2.warpAffine(photo, cv2.getRotationMatrix2D((225, 225), 12, 1), (450, 450))
    (folder / "in/a/1.png").write_bytes(encoded(cv2.resize(turned, None, fx=scale, fy=scale)))
    (row,) = imported(
        "folders", folder / "in", folder / "out", detector=assets / "models/yunet.onnx"
    ).values()
    padded = cv2.copyMakeBorder(row["image"], 40, 40, 40, 40, cv2.BORDER_REPLICATE)
    assert (row["alignment"], row["detector_missed"]) == ("detector", False)
    assert np.abs(detector.five_points(padded) - 40 - TEMPLATE).max() < 6


def test_a_missed_face_is_kept_and_flagged(assets, folder):
    photo = np.zeros((200, 300, 3), np.uint8)
    photo[:100, :100] = 255
    for name in "ab":
        (folder / f"{name}.png").write_bytes(encoded(photo))
    text = "path,identity,x,y,w,h\na.png,a,20,15,60,70\nb.png,b,,,,\n"
    (folder / "list.csv").write_bytes(text.encode())
    boxed, bare = imported(
        "manifest", folder / "list.csv", folder / "out", detector=assets / "models/yunet.onnx"
    ).values()
    assert (boxed["alignment"], boxed["detector_missed"], boxed["image"].min()) == (
        "box",
        True,
        255,
    )
    assert (bare["alignment"], bare["detector_missed"]) == ("centre", True)


@pytest.mark.parametrize(
    ("name", "photos", "people", "captures"), [("london", 780, 78, 1), ("pointing04", 2790, 15, 2)]
)
def test_positive_yaw_turns_the_nose_to_the_right(assets, detector, name, photos, people, captures):
    found = find(assets, name)
    assert len(found.photos) == photos
    assert len({photo.identity for photo in found.photos}) == people
    assert len({photo.capture for photo in found.photos}) == captures
    for photo in [p for p in found.photos if abs(p.yaw_deg) == 45 and p.pitch_deg == 0][::7]:
        points = detector.five_points(decode(found.load(photo)[1], "photo"))
        assert np.sign(points[2, 0] - points[:2, 0].mean()) == np.sign(photo.yaw_deg)


def test_positive_pitch_looks_up(assets, detector):
    nose_height, found = {30: [], -30: []}, find(assets, "pointing04")
    for photo in found.photos:
        if photo.yaw_deg == 0 and photo.pitch_deg in nose_height:
            y = detector.five_points(decode(found.load(photo)[1], "photo"))[:, 1]
            nose_height[photo.pitch_deg].append((y[3:].mean() - y[2]) / (y[3:] - y[:2]).mean())
    assert np.mean(nose_height[30]) > np.mean(nose_height[-30]) + 0.1


def fronts(assets, count):
    return [f.read_bytes() for f in sorted(assets.glob("data/london/neutral_front/*.jpg"))[:count]]


def test_a_pack_of_whole_photos_gives_the_crops_that_folders_do(assets, folder):
    for number, file in enumerate(files := fronts(assets, 4)):
        (folder / f"in/{number}/1.jpg").write_bytes(file)
    (folder / "mine.bin").write_bytes(pickle.dumps((files, [False, False])))
    packed, loose = (
        imported(format, folder / source, folder / format, detector=assets / "models/yunet.onnx")
        for format, source in {"insightface": "mine.bin", "folders": "in"}.items()
    )
    np.testing.assert_array_equal(*([r["image"] for r in t.values()] for t in (packed, loose)))


def test_of_several_faces_only_one_that_stands_out_is_taken(assets, folder):
    one, other = (decode(file, "") for file in fronts(assets, 2))
    far = cv2.copyMakeBorder(cv2.resize(other, (220, 220)), *[115] * 4, cv2.BORDER_REPLICATE)
    photos = {
        "alone": [one],
        "central": [other[:, 75:375], one[:, 75:375], other[:, 75:375]],
        "larger": [far, one],
        "level": [other, one],
        "other": [other],
    }
    for name, faces in photos.items():
        (folder / f"in/train/{name}/1.png").write_bytes(encoded(np.hstack(faces)))
    yunet = assets / "models/yunet.onnx"
    rows = imported("folders", folder / "in", folder / "out", detector=yunet).values()
    assert [row["identity"] for row in rows] == ["alone", "central", "larger", "other"]
    right, central, larger, wrong = (row["image"].astype(int) for row in rows)
    assert b"level/1.png: it shows several faces" in (folder / "out/_left_out.txt").read_bytes()

    (folder / "in/train/level").copy_to(folder / "in/test/level")
    with pytest.raises(InputError, match=r"test split needs .* give a box"):
        imported("folders", folder / "in", folder / "tested", detector=yunet)
    (folder / "a.csv").write_bytes(b"path,identity,x,y,w,h\nin/test/level/1.png,a,570,120,210,260")
    (boxed,) = imported("manifest", folder / "a.csv", folder / "boxed", detector=yunet).values()
    for crop in (central, larger, boxed["image"]):
        assert np.abs(crop - right).mean() < np.abs(crop - wrong).mean()
