"""The studies with Peng et al.'s own settings, scaled down, on rendered stand-in data."""

from contextlib import chdir
from dataclasses import replace

import pytest

import posetune
from poseface.data.writing import write_table
from poseface.location import Location
from poseface.synthesis.portraits import render_faces
from poseface.synthesis.views import RenderSettings
from support.checks import assert_mlflow_is_whole
from support.makers import linear_recogniser
from support.photos import cfp_tree
from support.without_ray import run_here

SMALL = ["embedding.width=0.125", "embedding.image_size=24", "embedding.epochs=1"]
SMALL += ["synthesis.step_deg=45", "split.folds=2", "search.trials=2", "reconstruction.epochs=2"]


def stand_in(folder, seed, change=lambda face: face, **settings):
    settings = {"people": 16, "frontal_views": 2, "turned_views": 4, "seed": seed} | settings
    faces = enumerate(render_faces(RenderSettings(**settings)))
    named = (
        replace(face, identity=f"{seed}{face.identity}", source=f"{n:03}") for n, face in faces
    )
    write_table(map(change, named), Location.of(folder))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("papers")

    def as_multipie(face):
        light = "neutral" if int(face.source) % 8 < 6 else "03"
        return replace(face, light=light, split="test" if face.identity[-2:] > "11" else "train")

    stand_in(home / "faces/casia", 1, lambda f: replace(f, yaw_deg=None, pitch_deg=None), people=4)
    stand_in(home / "faces/multipie", 2, as_multipie, turned_views=6)
    stand_in(home / "faces/300wlp", 3)
    posetune.import_faces("cfp", cfp_tree(Location.of(home / "cfp")).url, home / "faces/cfp")
    with chdir(home):
        yield home


def test_multipie(home):
    results = run_here("peng_multipie", *SMALL, storage="runs")
    assert results["test"]["people"] == [f"2head-{n:03}" for n in range(12, 16)]
    assert results["test"]["models"]["embedding"]["mean"]["probes"] == 4 * 2
    assert results["protocols"]["reconstruction"]["test people"]["yaw_probe"]["faces"] == 4 * 6


def test_300wlp_and_across_to_multipie(home):
    results = run_here("peng_300wlp", *SMALL, storage="runs")
    found = results["protocols"]["reconstruction"]
    assert "continuous" in found["test people"]
    assert found["faces/multipie"]["accuracies"]["mean"]["gallery_people"] == 4


def test_cfp(home):
    results = run_here("peng_cfp", *SMALL, storage="runs")
    assert results["protocols"]["reconstruction"]["faces/cfp"]["verification"].keys() == {
        "FF",
        "FP",
    }
    assert_mlflow_is_whole(home / "runs", results)


def test_with_only_frontal_photos_views_are_the_probes_and_the_results_say_so(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    stand_in(tmp_path / "frontal", 4, turned_views=0, max_pitch_deg=0)
    linear_recogniser(tmp_path / "model.onnx")
    study = ["demo", "data=frontal", *SMALL, "embedding.backbone=model.onnx", "protocol.probe_px=8"]
    results = run_here(*study, "synthesis.share={choice: [0.25, 0.75]}", storage="runs")
    assert results["captures"] == "views"
    assert "the probes are synthetic views" in results["conclusion"]
    assert results["test"]["models"]["embedding"]["mean"]["probes"] == 3 * 4
    assert len(list(tmp_path.glob("runs/stages/synthesis-*"))) == 2
