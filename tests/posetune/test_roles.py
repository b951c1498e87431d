"""A table that marks its own gallery and probes, from its import to a study's report."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import posetune
from poseface.data.face import Face
from poseface.data.splits import Marks, SplitSettings, split_people
from poseface.data.table import FaceTable
from poseface.data.writing import write_table
from poseface.location import Location
from poseface.training.pairs import PairSampler
from posetune.study.starter import draft_study
from support.makers import linear_recogniser, noise_table
from support.photos import imported, plant
from support.without_ray import run_here

SOUGHT, ENROLLED = 20, 40
FED = {"input_range": "-1..1", "input_channels": "rgb"}
STUDY = (
    "data: faces\nsplit: {test: 0.3, folds: 2}\n"
    "embedding: {backbone: a.onnx, epochs: 1, batch_size: 8, input_range: -1..1, "
    "input_channels: rgb}\nreconstruction: {epochs: 1}\n"
)


@pytest.fixture
def marked(call):
    """Writes a table whose people from 20 on are distractors. Gives an oracle of its hits."""
    random, matrix = np.random.default_rng(0), linear_recogniser("a.onnx")
    patterns = random.normal(127, 30, (ENROLLED + 1, 1, 16, 16, 3))
    pixels = patterns + random.normal(0, 36, (ENROLLED + 1, 4, 16, 16, 3))
    pixels = pixels.clip(0, 255).astype(np.uint8)
    vectors = np.moveaxis(pixels / 127.5 - 1, -1, -3).reshape(ENROLLED + 1, 4, -1) @ matrix
    vectors /= np.linalg.norm(vectors, axis=-1, keepdims=True)

    def hits(people):
        people = np.array(list(people))
        sought = people[people < SOUGHT]
        return people[(vectors[sought, 1:3] @ vectors[people, 0].T).argmax(-1)] == sought[:, None]

    def write(yaws=(None,) * 4):
        roles = ("gallery", "probe", "probe", None)
        faces = [
            Face(f"{person:02}", pixels[person, n], yaws[n], role=roles[n])
            for person in range(ENROLLED)
            for n in range(4 if person < SOUGHT else 1)
        ]
        write_table([*faces, Face("stranger", pixels[-1, 0], role="probe")], Location.of("faces"))
        return hits

    return write


def test_folders_and_a_manifest_mark_the_same(call, folder):
    paths = ["Gallery/al/1.jpg", "Gallery/bo/1.jpg", "probes/al/day1/1.jpg"]
    plant(folder / "in", paths)
    rows = "".join(f"{path},{path.split('/')[1]},{path.split('/')[0]}\n" for path in paths)
    (folder / "in/all.csv").write_bytes(f"path,identity,Role\n{rows}".encode())
    printed = call("import", "folders", "in", "one").out
    assert "2 gallery faces and 1 probes. People who are distractors: 1." in printed
    found = imported("manifest", folder / "in/all.csv", folder / "two").values()
    expected = [("al", "gallery"), ("bo", "gallery"), ("al", "probe")]
    assert [(row["identity"], row["role"]) for row in found] == expected
    assert FaceTable(folder / "one").digest == FaceTable(folder / "two").digest


def test_a_split_may_hold_the_two_folders(folder):
    plant(folder / "in", ["train/al/1.jpg", "test/gallery/bo/1.jpg", "test/probe/bo/1.jpg"])
    rows = imported("folders", folder / "in", folder / "out").values()
    assert [(row["identity"], row["split"], row["role"]) for row in rows] == [
        ("bo", "test", "gallery"),
        ("bo", "test", "probe"),
        ("al", "train", None),
    ]


def test_doubtful_marks_stop_the_import(call, folder):
    def refusal(*arguments):
        return call("import", *arguments, "out", expect=2).err

    plant(folder / "flat", ["gallery/al.jpg", "probe/al/1.jpg"])
    assert "gallery holds photos that are in no person's folder" in refusal("folders", "flat")
    plant(folder / "in", ["gallery/al/1.jpg", "gallery/bo/1.jpg", "probe/cy/1.jpg"])
    assert "nobody with both" in refusal("folders", "in")
    (folder / "in/all.csv").write_bytes(b"path,identity,role\ngallery/al/1.jpg,al,staff\n")
    assert "line 2: role must be gallery, probe or empty" in refusal("manifest", "in/all.csv")
    (folder / "in/probe/al/1.jpg").write_bytes(b"damaged")
    assert "The probe set needs probe/al/1.jpg" in refusal("folders", "in")


def test_a_table_without_the_column_is_the_same_table(folder):
    table = FaceTable(noise_table(folder / "new"))
    rows = pq.read_table(f"{table.folder}/part-00000.parquet").drop_columns("role")
    pq.write_table(rows, f"{folder}/old.parquet")
    assert FaceTable(folder / "old.parquet").digest == table.digest
    pq.write_table(rows.append_column("role", [["staff"] * len(rows)]), f"{folder}/odd.parquet")
    with pytest.raises(posetune.InputError, match="role must be gallery or probe, not staff"):
        FaceTable(folder / "odd.parquet")


def test_evaluate_and_compare_need_no_yaws_and_count_the_distractors(call, marked):
    hits = marked()
    expected = hits(range(ENROLLED)).mean()
    assert expected < hits(range(SOUGHT)).mean()
    found = posetune.evaluate("faces", "a.onnx", **FED)
    assert found["rank1_by_abs_yaw"] == {"unknown": pytest.approx(expected)}
    assert found["accuracies"]["mean"]["gallery_people"] == ENROLLED
    assert (found["captures"], found["distractors"], found["left_out"]) == ("marked", 20, 21)
    linear_recogniser("b.onnx", seed=1)
    paired = posetune.compare("a.onnx", "b.onnx", faces="faces", **FED)
    assert paired["variants"]["a.onnx"]["test"]["mean"]["rank1"] == pytest.approx(expected)
    printed = call("evaluate", "faces", "--model", "a.onnx").out
    assert "The table's own gallery" in printed
    assert "unknown°" not in printed
    refused = call("evaluate", "faces", "--model", "a.onnx", "--captures", "separate", expect=2)
    assert "marks its own gallery" in refused.err


def test_roles_overrule_yaws_which_still_give_the_bins(marked):
    frontal, turned = marked((50, 0, 40, 0))(range(ENROLLED)).mean(0)
    found = posetune.evaluate("faces", "a.onnx", **FED)
    assert found["rank1_by_abs_yaw"] == pytest.approx({"0": frontal, "45": turned})
    assert not {"p1", "continuous"} & found.keys()


def test_a_gallery_face_is_the_reference_and_a_probe_the_peer():
    labels = pa.table(
        {
            "identity": [*"aaabbc"],
            "role": ["probe", "gallery", "probe", None, None, "gallery"],
            "yaw_deg": [0.0, 60, None, 0, 60, None],
        }
    )
    drawn = PairSampler(labels).draw(np.random.default_rng(0), 20, 3, False)
    assert set(zip(drawn[0].flat, drawn[1].flat, strict=True)) == {(1, 0), (1, 2), (3, 4)}


def test_distractors_follow_an_official_split():
    marks = Marks(frozenset("abx"), frozenset("cdy"))
    split = split_people("abcdefxyz", "abcdef", SplitSettings(), 0, marks, distractors="xyz")
    assert (split.test, split.folds) == (tuple("abx"), (tuple("cdy"),))


def test_a_study_validates_and_tests_among_unseen_distractors(call, marked):
    hits = marked()
    Path("own.yaml").write_text(STUDY)
    assert "the table marks its own gallery" in call("plan", "own.yaml").out
    results = run_here("own.yaml", "split.outer=false", storage="runs")
    test, folds = results["test"], results["validation"]["folds"]
    parts = [list(map(int, part)) for part in (test["people"], *folds)]
    assert sorted(person for part in parts for person in part) == list(range(ENROLLED))
    assert [sum(person >= SOUGHT for person in part) for part in parts] == [6, 7, 7]
    tested, *validated = (hits(part).mean() for part in parts)
    assert test["models"]["untrained"]["mean"]["rank1"] == pytest.approx(tested)
    assert results["validation"]["models"]["untrained"]["rank1"] == pytest.approx(
        np.mean(validated)
    )
    assert (test["distractors"], results["recommendation"]) == (6, None)
    assert results["conclusion"].count("On 6 unseen people") == 1
    assert "12 people, 6 of them distractors" in Path("runs/studies/own/report.html").read_text()


def test_a_study_is_drafted_and_an_ablation_runs(marked):
    marked()
    assert "no non-frontal photos" not in draft_study("faces", "drafted.yaml", "search", "a.onnx")
    Path("own.yaml").write_text(
        STUDY + "ablation:\n  seeds: 1\n  baseline: plain\n"
        "  variants: {plain: {}, longer: {reconstruction: {epochs: 2}}}\n"
    )
    results = run_here("own.yaml", storage="runs")
    assert list(results["variants"]["longer"]["test"]["by_abs_yaw"]) == ["unknown"]
    assert results["conclusion"].count("On 6 unseen people") == 1
    assert "NaN" not in json.dumps(results)


def test_synthetic_views_take_no_role(heads, folder):
    table = pq.read_table(f"{heads}/part-00000.parquet").slice(0, 2)
    table = table.drop_columns("role").append_column("role", [["gallery"] * 2])
    pq.write_table(table, f"{folder}/marked.parquet")
    made = posetune.synthesize(f"{folder}/marked.parquet", f"{folder}/views", step_deg=90)
    assert made["faces"]
    assert "roles" not in made
