import numpy as np

import posetune
from poseface.data.face import Face
from poseface.data.images import decode
from poseface.data.writing import write_table
from support.photos import picture


def test_people_and_images_are_counted_by_pose_and_empty_bins_listed(folder):
    poses = [("a", 3, 0), ("a", -2, 0), ("b", 0, 0), ("b", -22.5, 0), ("c", None, None)]
    write_table((Face(p, picture(n), *pose) for n, (p, *pose) in enumerate(poses)), folder / "t")
    found = posetune.audit(f"{folder}/t")
    counts = {(p["yaw_deg"], p["pitch_deg"]): (p["people"], p["images"]) for p in found["poses"]}
    assert counts == {(0, 0): (2, 3), (-30, 0): (1, 1), (None, None): (1, 1)}
    assert found["empty_bins"] == [{"yaw_deg": -15, "pitch_deg": 0}]


def test_the_sheet_has_positive_yaw_on_the_right_and_positive_pitch_on_top(folder):
    colours = {(-30, -15): (255, 0, 0), (30, 15): (0, 0, 255)}
    write_table(
        (Face("a", np.full((8, 8, 3), c, np.uint8), *pose) for pose, c in colours.items()),
        folder / "t",
    )
    posetune.audit(f"{folder}/t")
    sheet = decode((folder / "t-sheet.png").read_bytes(), "")
    red, blue = (np.argwhere((sheet == colour).all(2)).mean(0) for colour in colours.values())
    assert blue[0] < red[0]
    assert blue[1] > red[1]
