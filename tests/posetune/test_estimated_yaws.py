"""Estimated yaws test the same people, in the same bins, as true ones."""

import pytest

import posetune
from support.without_ray import run_here


@pytest.fixture
def model(assets):
    return assets / "models/mobilefacenet.onnx"


def test_every_studio_frontal_is_enrolled_and_the_output_says_estimates(
    call, estimated_london, model
):
    found = posetune.evaluate(estimated_london, model)
    assert found["yaw_estimated"]
    assert found["left_out"] == 0
    assert found["accuracies"]["mean"]["gallery_people"] == 24
    bins = found["accuracies"]["by_abs_yaw"]
    assert {end: own["probes"] for end, own in bins.items()} == pytest.approx(
        {"45": 96, "90": 96}, abs=4
    )
    assert "continuous" not in found
    assert "estimates" in call("evaluate", estimated_london, "--model", model).out


def test_a_study_and_its_embeddings_keep_those_bins(estimated_london, model, tmp_path):
    tiny = ["embedding={width: 0.125, image_size: 24, epochs: 1}", "reconstruction={epochs: 1}"]
    data = [f"data={estimated_london}", "split={test: 0.5, folds: 1}"]
    results = run_here("demo", *data, *tiny, storage=tmp_path)
    tested = results["test"]["models"]["untrained"]
    assert (tested["mean"]["probes"], list(tested["by_abs_yaw"])) == (96, ["45", "90"])
    assert list(results["validation"]["models"]["embedding"]["rank1_by_abs_yaw"]) == ["45", "90"]
    assert "estimates" in results["conclusion"]

    found = posetune.evaluate(estimated_london, tmp_path / "studies/demo")
    if results["model"]["name"] != "untrained":
        assert found["test_people"]["accuracies"]["mean"]["gallery_people"] == 12


def test_a_pose_study_has_five_poses_at_any_step(estimated_london, model):
    overrides = [f"data={estimated_london}", f"recogniser.backbone={model}", "search.trials=0"]
    planned = posetune.plan("training_poses", *overrides)
    assert planned["poses"] in ("all", "yaw -90, -45, 0, 45, 90")
    assert [each["yaw_deg"] for each in planned["audit"]["poses"]] == [-90, -45, 0, 45, 90]
