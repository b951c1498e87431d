import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from poseface.data.face import Face
from poseface.data.images import encode
from poseface.data.selection import Selection, class_numbers
from poseface.data.table import FaceTable
from poseface.data.writing import write_table
from poseface.errors import InputError
from support.makers import noise_table

IMAGE = np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype=np.uint8)
MINIMAL = {"identity": ["a"], "image": [encode(IMAGE)], "yaw_deg": [0.0], "pitch_deg": [None]}


def test_faces_come_back_as_they_were_written(folder):
    landmarks = np.arange(136, dtype=np.float32).reshape(68, 2)
    write_table([Face("007", IMAGE, -45, None, landmarks=landmarks)], folder)
    faces = Selection([folder])
    (row,) = faces.labels.to_pylist()
    assert (row["identity"], row["yaw_deg"], row["pitch_deg"]) == ("007", -45, None)
    assert row["landmarks"] == list(range(136))
    np.testing.assert_array_equal(faces.pixels((8, 8)), [IMAGE])


def test_a_table_made_by_other_software_needs_four_columns(folder):
    pq.write_table(pa.table(MINIMAL | {"identity": [7], "yaw_deg": [30]}), f"{folder}/x.parquet")
    (row,) = FaceTable(folder).labels.to_pylist()
    assert (row["identity"], row["yaw_deg"], row["landmarks"]) == ("7", 30, None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"yaw_deg": [270.0]}, "yaw_deg must lie between -180 and 180, not 270"),
        ({"yaw_deg": ["left"]}, "cannot be read.*left"),
        ({"identity": [None]}, "no identity"),
        ({"image": ["a.jpg"]}, "as bytes"),
        ({"landmarks": [[1.0, 2.0]]}, "136 numbers"),
        ({"yaw_deg": None}, "lacks yaw_deg"),
    ],
)
def test_a_malformed_table_is_refused(folder, change, message):
    columns = {name: values for name, values in (MINIMAL | change).items() if values}
    pq.write_table(pa.table(columns), f"{folder}/x.parquet")
    with pytest.raises(InputError, match=message):
        FaceTable(folder)


def test_a_newer_format_and_a_cut_file_are_refused(folder):
    file = folder / "x.parquet"
    pq.write_table(pa.table(MINIMAL, metadata={"posetune.face_table": "2"}), file.path)
    with pytest.raises(InputError, match="newer posetune"):
        FaceTable(folder)
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(InputError, match=r"x\.parquet cannot be read"):
        FaceTable(folder)


def test_an_unreadable_image_is_named(folder):
    pq.write_table(pa.table(MINIMAL | {"image": [b"junk"]}), f"{folder}/x.parquet")
    with pytest.raises(InputError, match=r"Row 0 of .* not a readable image"):
        Selection([folder]).pixels((8, 8))


def test_an_interrupted_table_is_never_read_and_can_be_written_again(folder, monkeypatch):
    monkeypatch.setattr("poseface.data.writing.ROWS_PER_FILE", 2)

    def interrupted():
        yield from [Face("a", IMAGE)] * 5
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_table(interrupted(), folder)
    with pytest.raises(InputError, match="did not finish"):
        FaceTable(folder)
    write_table([Face("b", IMAGE)], folder)
    assert FaceTable(folder).labels["identity"].to_pylist() == ["b"]


def test_a_finished_table_is_never_overwritten(folder):
    digest = FaceTable(noise_table(folder)).digest
    with pytest.raises(InputError, match="already exists"):
        noise_table(folder, seed=1)
    assert FaceTable(folder).digest == digest


def test_the_digest_follows_content_and_not_files(folder):
    original = FaceTable(noise_table(folder / "a"))
    rows = pq.read_table(original.folder.path)
    (folder / "b" / "README").write_bytes(b"")
    pq.write_table(rows[:5], f"{folder}/b/0.parquet", compression="gzip")
    pq.write_table(rows[5:], f"{folder}/b/1.parquet")
    assert FaceTable(folder / "b").digest == original.digest
    assert FaceTable(noise_table(folder / "pixels", seed=1)).digest != original.digest
    assert FaceTable(noise_table(folder / "label", yaws=(0, 45, 90))).digest != original.digest


def test_people_are_chosen_from_the_target_and_namesakes_elsewhere_are_others(folder):
    other, target = noise_table(folder / "a", people=2), noise_table(folder / "b", people=3, seed=1)
    faces = Selection([other, target], people=["001"])
    assert len(set(class_numbers(faces.labels))) == 3
    everything = Selection([target]).pixels((16, 16))
    np.testing.assert_array_equal(faces.pixels((16, 16))[6:], everything[3:6])
