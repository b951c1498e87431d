import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from jsonschema import validate
from ruamel.yaml import YAML

import posetune
from posetune.study.planning import plan_study
from support.makers import linear_recogniser, noise_table

BOTH_SIDES = (0, 0, 45, 45)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def drafted(faces="faces", **options):
    return plan_study(posetune.init(faces, **options), ())


def change_column(name, change):
    (file,) = Path("faces").glob("[!_]*.parquet")
    table = pq.read_table(file)
    values = pa.array(change(table[name].to_pylist()), table[name].type)
    pq.write_table(table.set_column(table.column_names.index(name), name, values), file)


@pytest.mark.parametrize("kind", ["search", "ablation", "poses"])
@pytest.mark.parametrize("recogniser", [None, "model.onnx"])
def test_each_kind_plans_and_fits_the_schema_that_it_points_at(kind, recogniser):
    noise_table("faces", yaws=BOTH_SIDES)
    linear_recogniser("model.onnx")
    file = posetune.init("faces", kind=kind, recogniser=recogniser)
    text = Path(file).read_text()
    schema = Path(text.splitlines()[0].removeprefix("# yaml-language-server: $schema="))
    validate(YAML(typ="safe").load(text), json.loads(schema.read_text()))
    plan = posetune.plan(file)
    assert (plan["name"], plan["kind"]) == (
        f"faces-{kind}",
        kind.replace("search", "reconstruction"),
    )
    assert (recogniser or "timm/resnet18") in text
    assert bool(plan["trials"]["budget"]) != (kind == "poses" and bool(recogniser))


@pytest.mark.parametrize(
    ("people", "tested", "folds"), [(6, 2, 2), (7, 2, 2), (18, 5, 3), (25, 10, 3), (60, 12, 5)]
)
def test_the_split_suits_the_number_of_people(people, tested, folds):
    noise_table("faces", people, yaws=(0, 45))
    split = drafted().graph.split
    assert (len(split.test), len(split.folds)) == (tested, folds)
    assert len(drafted(kind="ablation").graph.split.folds) == 1
    assert ("recommends nothing" in Path("faces-search.yaml").read_text()) == (tested < 10)


def test_an_official_split_is_followed():
    noise_table("faces", yaws=(0, 45))
    change_column("split", lambda rows: ["test"] * 8 + ["train"] * (len(rows) - 8))
    assert drafted().graph.split.test == ("000", "001", "002", "003")


def test_frontal_photos_alone_get_synthesis():
    noise_table("faces", yaws=(0, 1))
    assert drafted().graph.captures == "views"
    with pytest.raises(posetune.InputError, match="no poses to choose from"):
        posetune.init("faces", kind="poses")


def test_large_data_trains_from_scratch(monkeypatch):
    monkeypatch.setattr("posetune.study.starter._FACES_TO_TRAIN_FROM_SCRATCH", 48)
    noise_table("faces")
    assert drafted().study.settings.embedding.backbone == "casia"


def test_a_fine_grid_goes_by_yaw():
    noise_table("faces", people=2, yaws=[yaw for yaw in range(-60, 61, 15) for _ in range(6)])
    change_column("pitch_deg", lambda rows: [-15, 0, 15] * (len(rows) // 3))
    linear_recogniser("model.onnx")
    assert len(drafted(kind="poses", recogniser="model.onnx").arms[0].sets.candidates.poses) == 9


def test_leaks_are_dropped_only_if_there_are_any():
    noise_table("faces")
    assert drafted(out="clean.yaml").study.settings.audit.leaks == "refuse"
    change_column(
        "image", lambda rows: [rows[0] if n in (3, 6, 9) else r for n, r in enumerate(rows)]
    )
    assert drafted().audit["leaks_dropped"]


def test_a_path_stays_text():
    noise_table(name := 'my "faces": {é} #1\nseed: 7')
    settings = drafted(name, out="new/mine.yaml").study.settings
    assert (settings.data, settings.seed, settings.name) == ((name,), 0, "mine")


def test_it_overwrites_nothing():
    noise_table("faces")
    for name in ("mine.yaml", "posetune.schema.json"):
        Path(name).write_text("mine")
    with pytest.raises(posetune.InputError, match=r"mine\.yaml exists"):
        posetune.init("faces", "mine.yaml")
    posetune.init("faces")
    assert Path("mine.yaml").read_text() == Path("posetune.schema.json").read_text() == "mine"


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        ({"people": 5}, {}, "needs 6 people"),
        ({"yaws": (None,)}, {}, "--estimate-pose"),
        ({}, {"kind": "pose"}, "Did you mean poses"),
        ({}, {"kind": "poses"}, "a second photo"),
        ({}, {"recogniser": "absent.onnx"}, "does not exist"),
        ({}, {"recogniser": "model.h5"}, "an .onnx or .pth file"),
    ],
)
def test_what_cannot_be_studied_is_refused_and_nothing_is_written(tmp_path, table, options, cause):
    noise_table("faces", **table)
    with pytest.raises(posetune.InputError, match=cause):
        posetune.init("faces", **options)
    assert [each.name for each in tmp_path.iterdir()] == ["faces"]
