import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from poseface.data.columns import LABELS
from poseface.data.images import decode
from poseface.data.table import FaceTable
from poseface.errors import InputError
from poseface.location import Location
from posetune.api.synthesis import render, synthesize, train_regressor
from support.photos import encoded, imported, picture
from support.processes import posetune
from support.shapes import rendered, save_model


@pytest.fixture
def faces(folder):
    render(str(folder / "faces"), people=3, frontal_views=1, turned_views=1)
    return str(folder / "faces")


def test_synthesize_writes_a_table_and_a_sheet_and_lists_what_it_skipped(call, faces, folder):
    model = save_model(f"{folder}/model.npz")
    printed = call("synthesize", faces, folder / "views", "--shape-model", model).out
    assert "Wrote 108 synthetic faces of 3 people" in printed
    assert "Left out 3" in printed
    assert "row 1: it is not near-frontal" in printed
    yaws = FaceTable(folder / "views").labels["yaw_deg"].unique().to_pylist()
    assert yaws == [yaw for yaw in range(-90, 91, 5) if yaw]
    assert decode((folder / "views-sheet.png").read_bytes(), "sheet").shape[1] > 13 * 112


def test_a_regressor_trains_on_ray_and_serves_synthesize(faces, folder):
    small = ["--width", 0.04, "--image-size", 40, "--epochs", 2, "--cpus", 1, "--json"]
    record = json.loads(posetune("train-regressor", faces, "--out", folder / "net", *small).stdout)
    assert (record["faces"], record["held_out_faces"], len(record["history"])) == (4, 2, 3)
    assert [file.name for file in (folder / "net").children()] == [
        "regressor.json",
        "weights.safetensors",
    ]
    made = synthesize(faces, f"{folder}/views", regressor=f"{folder}/net", step_deg=90)
    assert made["faces"] == 6
    with pytest.raises(InputError, match="already exists"):
        train_regressor(faces, f"{folder}/net")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"step_deg": 0}, "--step-deg should be greater"),
        ({"step_deg": 50, "max_yaw_deg": 45}, "step_deg of at most"),
        ({"max_pitch_deg": 5}, "pitch_step_deg of at most"),
        ({"step_deg": 0.1, "max_pitch_deg": 45}, "the limit is 4096"),
        ({"step": 5}, "Did you mean step_deg"),
        ({"shape_model": "absent.npz"}, "does not exist"),
        ({"regressor": "absent"}, "not a trained regressor"),
        ({"sheet": "sheet.jpg"}, "must end in .png"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(heads, folder, options, message):
    with pytest.raises(InputError, match=message):
        synthesize(str(heads), f"{folder}/views", **options)
    assert not folder.children()


def test_import_estimates_only_the_poses_that_are_missing(folder):
    lines = ["path,identity,yaw_deg,landmarks"]
    faces = rendered(10, 2, 6)[2:5]
    for number, (face, yaw) in enumerate(zip(faces, ("", "", "12"), strict=True)):
        (folder / f"{number}.png").write_bytes(encoded(face.image))
        lines.append(f"{number}.png,a,{yaw},{' '.join(map(str, 112 * face.landmarks.ravel()))}")
    (folder / "list.csv").write_bytes("\n".join(lines).encode())
    rows = imported("manifest", folder / "list.csv", folder / "out", estimate_pose=True).values()
    assert [row["pose_estimated"] for row in rows] == [True, True, None]
    expected = [faces[0].yaw_deg, faces[1].yaw_deg, 12]
    assert [row["yaw_deg"] for row in rows] == pytest.approx(expected, abs=2)
    with pytest.raises(InputError, match="for --estimate-pose"):
        imported("manifest", folder / "list.csv", folder / "other", shape_model="model.npz")


def test_a_london_photo_with_a_damaged_template_is_left_out(folder):
    for person, template in {"001": b"189\n1 2\n", "002": b"189\n" + b"5 6\n" * 189}.items():
        (folder / f"in/neutral_front/{person}_03.jpg").write_bytes(encoded(picture(0)))
        (folder / f"in/neutral_front/{person}_03.tem").write_bytes(template)
    (row,) = imported("london", folder / "in", folder / "out").values()
    np.testing.assert_allclose(112 * np.array(row["landmarks"]), [5.5, 6.5] * 68, atol=1e-4)
    assert b"001_03.tem is not a template" in (folder / "out/_left_out.txt").read_bytes()


def test_a_table_from_before_the_columns_for_points_keeps_its_digest(tmp_path):
    columns = {"identity": ["a"], "image": [b"pixels"], "yaw_deg": [0.0], "pitch_deg": [0.0]}
    pq.write_table(pa.table(columns), tmp_path / "part.parquet")
    table = FaceTable(Location.of(tmp_path))
    assert table.labels.schema == LABELS
    assert table.digest == "cafc7de8057cdd0ff9c9ef7abcf3696b4e9589b060fe3ea1ca6a991805d27f78"


def test_planning_views_loads_neither_torch_nor_numba():
    code = "import sys, poseface.synthesis.settings; print({'torch', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
