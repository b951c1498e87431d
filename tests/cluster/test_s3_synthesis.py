from poseface.data.table import FaceTable
from posetune.api.synthesis import render, synthesize
from support.shapes import save_model


def test_views_on_s3_are_those_on_disk(bucket, folder):
    save_model(f"{folder}/model.npz")
    (folder / "model.npz").copy_to(bucket / "model.npz")
    for root in (bucket, folder):
        render(f"{root}/faces", people=2, frontal_views=1, turned_views=1)
        made = synthesize(f"{root}/faces", f"{root}/views", f"{root}/model.npz", step_deg=45)
        assert (made["faces"], len(made["left_out"])) == (8, 2)
        assert (root / "views-sheet.png").is_file()
    assert FaceTable(bucket / "views").digest == FaceTable(folder / "views").digest
