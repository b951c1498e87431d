import posetune
from poseface.data.table import FaceTable
from poseface.data.writing import read_left_out
from support.makers import linear_recogniser
from support.photos import cfp_tree, encoded, imported, picture, plant, record, write_records


def manifest(root):
    plant(root, ["photos/a.png", "photos/b.png"])
    (root / "lists/all.csv").write_bytes(b"path,identity\n../photos/a.png,a\n../photos/b.png,b\n")
    return root / "lists/all.csv"


def records(root):
    return write_records(root, {key: record(key, encoded(picture(key))) for key in range(80)})


def test_a_source_and_a_table_on_s3_give_what_they_do_on_disk(bucket, folder):
    for format, make in {"cfp": cfp_tree, "manifest": manifest, "insightface": records}.items():
        for root in (bucket, folder):
            imported(format, make(root / f"{format}-photos"), root / format)
        assert FaceTable(bucket / format).digest == FaceTable(folder / format).digest
        assert read_left_out(bucket / format) == read_left_out(folder / format)

    linear_recogniser(model := f"{folder}/model.onnx")
    there, here = (posetune.evaluate(f"{place}/cfp", model) for place in (bucket, folder))
    assert (there["table"].pop("path"), here["table"].pop("path")) == (
        f"{bucket}/cfp",
        f"{folder}/cfp",
    )
    assert there == here
    assert len(posetune.audit(f"{bucket}/manifest", f"{folder}/manifest")["leaks"]) == 4
    assert (bucket / "manifest-sheet.png").is_file()
