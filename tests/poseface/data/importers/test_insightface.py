import pickle
import pickletools

import numpy as np
import pytest

from poseface.data.importers import find_dataset
from poseface.data.importers.dataset import Options
from poseface.data.pair_lists import read_pairs
from poseface.errors import InputError
from support.photos import MAGIC, encoded, imported, picture, record, write_records

FILES = [encoded(picture(seed)) for seed in range(4)]
FACES = {key: record(key // 2, FILES[key - 1]) for key in range(1, 5)}


@pytest.mark.parametrize(
    "records",
    [
        {0: record((5, 7))} | FACES | {5: record((1, 2)), 6: record((2, 5))},
        FACES | {5: record((1, 2)), 0: record((5, 6))},
        FACES,
        {key: record((key // 2, 1), FILES[key - 1]) for key in FACES},
    ],
    ids=["rows for people", "header last", "no header", "several labels"],
)
def test_records_give_their_images_and_people(folder, records):
    rows = imported("insightface", write_records(folder / "in", records), folder / "out").values()
    assert [row["identity"] for row in rows] == ["0", "1", "1", "2"]
    np.testing.assert_array_equal([row["image"] for row in rows], list(map(picture, range(4))))


def test_a_record_in_parts_is_joined(folder):
    file = b"abcd" + MAGIC + MAGIC + b"efghi"
    found = find_dataset("insightface", write_records(folder, {0: record(3, file)}), Options())
    assert found.load(found.photos[0])[1] == file


@pytest.mark.parametrize(("kept", "named"), [(-5, "Record 4 .* cut short"), (50, "Record 1 ")])
def test_a_cut_file_names_the_bad_record(folder, kept, named):
    rec = write_records(folder / "in", FACES) / "train.rec"
    rec.write_bytes(rec.read_bytes()[:kept])
    with pytest.raises(InputError, match=named):
        imported("insightface", rec, folder / "out")
    assert not (folder / "out").exists()


def from_python_2(images, flags):
    strings = b"".join(b"T" + len(image).to_bytes(4, "little") + image for image in images)
    truths = b"".join(b"\x88" if flag else b"\x89" for flag in flags)
    pickletools.dis(data := b"\x80\x02](" + strings + b"e](" + truths + b"e\x86.")
    return data


ARRAYS = [np.frombuffer(file, np.uint8)[:, None] for file in FILES]


@pytest.mark.parametrize(
    "pack",
    [
        from_python_2(FILES, [True, False]),
        pickle.dumps((FILES, [True, False]), 2),
        pickle.dumps((ARRAYS, np.array([True, False])), 4),
        pickle.dumps((ARRAYS, [np.True_, np.False_]), 5),
    ],
    ids=["python 2", "bytes", "arrays", "buffers"],
)
def test_a_verification_pack_gives_its_pairs(folder, pack):
    (folder / "cfp_fp.bin").write_bytes(pack)
    rows = imported("insightface", folder / "cfp_fp.bin", folder / "out")
    first, second = read_pairs(folder / "out")
    assert (first.same, second.same, second.protocol) == (True, False, "cfp_fp")
    np.testing.assert_array_equal(rows[second.second]["image"], picture(3))
    assert "sha256" in rows[first.first]["dataset"]


def test_a_pack_cannot_run_code(folder, tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    (folder / "lfw.bin").write_bytes(pickle.dumps(([Touch()], [])))
    with pytest.raises(InputError, match="it asks to run"):
        imported("insightface", folder / "lfw.bin", folder / "out")
    assert not (tmp_path / "ran").exists()

    pickle.loads((folder / "lfw.bin").read_bytes())
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize("pack", ["mine.bin", "train.rec"])
def test_a_pack_of_whole_photos_is_not_taken_for_crops(folder, pack):
    files = [encoded(picture(seed, 250)) for seed in range(4)]
    (folder / "mine.bin").write_bytes(pickle.dumps((files, [True, False])))
    write_records(folder, dict(enumerate(record(0, file) for file in files)))
    with pytest.raises(InputError, match=r"250 × 250 pixels.*--detector.*--cropped"):
        imported("insightface", folder / pack, folder / "out")
    rows = imported("insightface", folder / pack, folder / "out", cropped=True)
    assert [row["alignment"] for row in rows.values()] == ["cropped"] * 4
