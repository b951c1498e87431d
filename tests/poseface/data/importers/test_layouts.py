"""Each published layout, as a small tree."""

import io

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.io import savemat

from poseface.data.alignment import TEMPLATE, five_of
from poseface.data.importers import FORMATS
from poseface.data.pair_lists import read_pairs
from poseface.errors import InputError
from support.photos import cfp_tree, fields, imported, lfw_tree, plant


def test_pointing04_skips_its_repeats_and_aligns_by_its_boxes(folder):
    root = plant(folder / "in", ["Front/person03146+0+0.jpg", "Person03/person03214-30+15.JPG"])
    (root / "Person03/person03214-30+15.txt").write_bytes(b"x\r\n\r\nFace\r\n20\r\n20\r\n9\r\n9")
    (row,) = imported("pointing04", root, folder / "out").values()
    assert fields(row, "identity capture yaw_deg pitch_deg alignment") == (
        "03",
        "2",
        -15,
        -30,
        "box",
    )


def multipie_path(subject=1, session=1, recording=1, camera="05_1", shot=7, kind="multiview"):
    name = f"{subject:03}_{session:02}_{recording:02}_{camera.replace('_', '')}_{shot:02}.png"
    return f"data/session{session:02}/{kind}/{subject:03}/{recording:02}/{camera}/{name}"


def test_multipie_keeps_the_cameras_at_head_height(folder):
    expected = {
        multipie_path(): (0, "01-01", "neutral", "neutral"),
        multipie_path(camera="11_0", shot=0): (-90, "01-01", "neutral", "00"),
        multipie_path(camera="08_0", session=2, recording=3): (-45, "02-03", "squint", "neutral"),
        multipie_path(camera="05_0", session=4, recording=2): (15, "04-02", "neutral", "neutral"),
        multipie_path(camera="24_0", session=3, recording=2): (90, "03-02", "smile", "neutral"),
    }
    skipped = [multipie_path(camera="08_1"), multipie_path(camera="19_1")]
    root = plant(folder / "in", [*expected, *skipped, multipie_path(kind="highres")])
    rows = imported("multipie", root, folder / "out")
    assert {k: fields(v, "yaw_deg capture expression light") for k, v in rows.items()} == expected
    rows = imported("multipie", root, folder / "dark", neutral_light=0)
    assert sorted(row["light"] for row in rows.values()) == ["07"] * 4 + ["neutral"]


def test_multipie_trains_on_the_first_229_subjects_by_rank(folder):
    subjects = [number for number in range(1, 233) if number != 213]
    rows = imported("multipie", plant(folder / "in", map(multipie_path, subjects)), folder / "out")
    assert [row["identity"] for row in rows.values() if row["split"] != "train"] == ["231", "232"]


def test_m2fpa_gives_one_pose_under_both_namings(folder):
    published = {
        "0001/White/Happy/above2-1.jpg": (-90, -30),
        "0001/White/Normal/above4-7.jpg": (0, 0),
        "0001/White/WearGlasses/above6-2.jpg": (-67.5, 30),
        "0001/White/Surprise/above1-4.jpg": (45, -45),
    }
    names = ("30.0_90.0", "0.0_-0.0", "-30.0_67.5", "45.0_-45.0")
    renamed = dict(zip((f"0001/a_b_{n}.jpeg" for n in names), published.values(), strict=True))
    for name, expected in {"renamed": renamed, "published": published}.items():
        rows = imported("m2fpa", plant(folder / name, expected), folder / f"{name}-table")
        assert {k: fields(row, "yaw_deg pitch_deg") for k, row in rows.items()} == expected
    assert fields(rows["0001/White/Happy/above2-1.jpg"], "identity expression light") == (
        "0001",
        "happy",
        "above",
    )
    with pytest.raises(InputError, match="no camera 6 in layer 1"):
        imported("m2fpa", plant(folder / "odd", ["0001/White/Happy/above1-6.jpg"]), folder / "out")


def write_mat(file, **arrays):
    savemat(data := io.BytesIO(), arrays)
    file.write_bytes(data.getvalue())


def test_300wlp_converts_radians_and_never_reads_the_constant_landmarks(folder):
    poses = {"AFW/AFW_1_2_0": -0.1, "AFW/AFW_1_2_11": 1.2, "AFW_Flip/AFW_1_2_11": -1.1}
    root = plant(folder / "in", [f"{stem}.jpg" for stem in poses], side=450)
    random = np.random.default_rng(0)
    for stem, yaw_rad in poses.items():
        write_mat(
            root / f"{stem}.mat",
            Pose_Para=[[0.2, yaw_rad, 0, 225, 225, -80, 0.001]],
            Shape_Para=np.arange(199)[:, None],
            Exp_Para=np.ones((29, 1)),
            pt2d=np.full((2, 68), 200),
        )
        if "Flip" not in stem:
            points = random.uniform(20, 90, (68, 2))
            points[36:42], points[42:48], points[[30, 48, 54]] = *TEMPLATE[:2], TEMPLATE[2:]
            write_mat(root / f"landmarks/{stem}_pts.mat", pts_2d=points, pts_3d=2 * points + 100)

    near, far, mirror = imported("300wlp", root, folder / "out").values()
    assert {row["identity"] for row in (near, far, mirror)} == {"AFW_1_2"}
    angles = [fields(row, "yaw_deg pitch_deg") for row in (near, far, mirror)]
    np.testing.assert_allclose(angles, [(5.73, 11.46), (-68.75, 11.46), (63.03, 11.46)], atol=0.01)
    assert near["landmarks"] != far["landmarks"]
    in_crop = np.reshape(far["landmarks"], (68, 2)) * 112 - 0.5
    np.testing.assert_allclose(in_crop, points, atol=1e-3)
    np.testing.assert_allclose(five_of(in_crop), TEMPLATE, atol=1e-3)
    assert (far["alignment"], mirror["alignment"], mirror["landmarks"]) == (
        "landmarks",
        "box",
        None,
    )
    assert pq.read_table(f"{folder}/out")["shape_parameters"][0].as_py() == list(range(199))


def test_cfp_pairs_follow_its_lists_and_not_the_order_of_files(folder):
    rows = imported("cfp", cfp_tree(folder / "in"), folder / "out")
    yaws = {source[12:-4]: row["yaw_deg"] for source, row in rows.items()}
    assert (yaws["001/frontal/02"], yaws["001/profile/01"], yaws["002/profile/01"]) == (0, -90, 90)
    pairs = [
        (p.protocol, p.fold, p.first[12:-4], p.second[12:-4], p.same)
        for p in read_pairs(folder / "out")
    ]
    assert len(pairs) == 8
    assert pairs[0] == ("FF", 0, "004/frontal/01", "004/frontal/02", True)
    assert pairs[-1] == ("FP", 1, "001/frontal/01", "002/profile/01", False)


def test_lfw_finds_its_pairs_beside_the_folder(folder):
    rows = imported("lfw", lfw_tree(folder / "in"), folder / "out")
    assert fields(rows["Di_D/Di_D_0002.jpg"], "identity yaw_deg") == ("Di_D", None)
    pairs = read_pairs(folder / "out")
    assert [pair.same for pair in pairs] == [True, True, False, False] * 2
    assert pairs[5] == ("LFW", 1, "Di_D/Di_D_0002.jpg", "Di_D/Di_D_0001.jpg", True)
    (folder / "in/pairs.txt").delete()
    with pytest.raises(InputError, match=r"no pairs\.txt"):
        imported("lfw", folder / "in/lfw", folder / "other")


def test_casia_keeps_its_leading_zeros(folder):
    root = plant(folder / "in", ["CASIA-WebFace/0000045/001.jpg", "CASIA-WebFace/0000099/001.JPG"])
    rows = imported("casia", root, folder / "out").values()
    assert [row["identity"] for row in rows] == ["0000045", "0000099"]


def test_folders_name_people_and_splits(folder):
    root = plant(folder / "in", ["Train/007/x/1.PNG", "val/bo/1.webp", "test/cy/1.bmp", "logo.png"])
    rows = imported("folders", root, folder / "out").values()
    found = {row["identity"]: row["split"] for row in rows}
    assert found == {"007": "train", "bo": "validation", "cy": "test"}
    assert b"logo.png: it is in no person's" in (folder / "out/_left_out.txt").read_bytes()


def test_the_folder_above_a_data_set_is_not_taken_for_one_person(folder):
    with pytest.raises(InputError, match="one folder, set, which would be one person"):
        imported("folders", plant(folder / "in", ["set/al/1.png", "set/bo/1.png"]), folder / "out")


@pytest.mark.parametrize("format", FORMATS)
def test_a_source_of_another_kind_is_refused_and_nothing_is_written(folder, format):
    (folder / "in/notes.txt").write_bytes(b"")
    for source in ("in", "in/notes.txt", "absent"):
        with pytest.raises(InputError, match=source):
            imported(format, folder / source, folder / "out")
    assert not (folder / "out").exists()


def test_a_wrong_format_or_option_is_named(folder):
    root = plant(folder / "in", ["neutral_front/001_03.jpg"], side=200)
    with pytest.raises(InputError, match="Did you mean london"):
        imported("londn", root, folder / "out")
    with pytest.raises(InputError, match="--angles is for the manifest"):
        imported("london", root, folder / "out", angles="radians")
    with pytest.raises(InputError, match="Give --detector"):
        imported("london", root, folder / "out")
