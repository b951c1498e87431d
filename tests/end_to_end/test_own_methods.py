"""A user's code in whole studies: its arguments searched, its faults named, and its file lost."""

import re
import shutil
import sys
from pathlib import Path

import pytest

import posetune
from poseface.location import Location
from posetune.errors import StudyError
from support.checks import assert_mlflow_is_whole
from support.makers import noise_table
from support.without_ray import run_here

CODE = """\
from pathlib import Path

from torch import nn
from torch.nn.functional import cross_entropy

from poseface.methods.head import Head
from poseface.models.identity import ClassLoss


def note(name, value):
    if value == "fault" or (value == "late" and Path("runs").exists()):
        raise KeyError(name)
    with Path("given").open("a") as file:
        print(name, value, file=file)


def net(side_px, width=8):
    note("width", width)
    return nn.Sequential(nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(48, width))


class Loss(ClassLoss):
    def __init__(self, heat=1.0):
        note("heat", heat)

    def forward(self, cosines, person):
        return cross_entropy(8 * cosines, person)


def small(embeddings, person, pose):
    return embeddings.square().mean()


class Mine(Head):
    def __init__(self, start, gain=1.0):
        super().__init__()
        note("gain", gain)
        self.layer = start.embedding()

    def forward(self, features):
        return self.layer(features)

    def loss(self, pairs):
        return {"near": (self(pairs.peers) - self(pairs.references)).square().mean()}
"""
STUDY = """\
data: faces
split: {test: 0.25, folds: 1, validation: 0.3}
embedding: {backbone: "lab:net", loss: "lab:Loss", image_size: 16, epochs: 1, precision: float32}
reconstruction: {method: "lab:Mine", epochs: 1, precision: float32}
search: {trials: 2}
"""
FAULT = r"lab\.py, line 12: KeyError: "


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("lab.py").write_text(CODE)
    Path("mine.yaml").write_text(STUDY)
    noise_table("faces")
    yield
    sys.modules.pop("lab", None)


def run(*overrides):
    return run_here("mine.yaml", *overrides, storage="runs")


def ablating(key, value):
    return f"ablation={{seeds: 1, variants: {{sound: , broken: {{{key}: {value}}}}}}}"


def test_arguments_and_a_terms_weight_are_searched():
    results = run(
        "embedding.backbone_args.width={int: [4, 99]}",
        "embedding.loss_args={heat: {uniform: [1, 2]}}",
        "embedding.terms.small={loss: 'lab:small', weight: {loguniform: [0.01, 1]}}",
        "reconstruction.method_args.gain={choice: [0.5, true, high]}",
    )
    given, weights = Path("given").read_text().splitlines(), set()
    assert [len(trial["params"]) for trial in results["trials"]] == [4, 4]
    for trial in results["trials"]:
        params = {key.rpartition(".")[2]: value for key, value in trial["params"].items()}
        weights.add(params.pop("weight"))
        assert {f"{name} {value}" for name, value in params.items()} <= set(given)
    stages = (
        Location.of(file).read_json() for file in Path().glob("runs/*/embedding-*/stage.json")
    )
    assert {stage["settings"]["terms"]["small"]["weight"] for stage in stages} == weights
    assert posetune.load("mine").optuna().best_params == results["best"]["params"]
    assert_mlflow_is_whole(Path("runs").resolve(), results)


def test_the_second_stage_can_be_left_out():
    results = run("reconstruction=none")
    assert list(results["test"]["models"]) == ["untrained", "embedding"]
    assert "reconstruction" not in results["conclusion"].lower()
    assert not [*Path().glob("runs/stages/refit-*")]
    assert_mlflow_is_whole(Path("runs").resolve(), results)


@pytest.mark.parametrize("winner", ["none", "lab:Mine"])
def test_leaving_it_out_can_be_one_of_the_choices(winner, monkeypatch):
    def prefer(trial):
        return float(trial.params["reconstruction.method"] == winner)

    monkeypatch.setattr("posetune.study.trial.Trial.objective", property(prefer))
    choices = "reconstruction.method={choice: [reconstruction, 'lab:Mine', none]}"
    results = run(choices, "search={trials: 8, random_trials: 8}")
    epochs = {t["params"]["reconstruction.method"]: t["epochs"] for t in results["trials"]}
    assert epochs == {"reconstruction": 1, "lab:Mine": 1, "none": 0}
    assert ("reconstruction" in results["test"]["models"]) == (winner != "none")
    assert "lab:Mine" in Path("runs/studies/mine/report.html").read_text(encoding="utf-8")
    assert_mlflow_is_whole(Path("runs").resolve(), results)


@pytest.mark.parametrize(
    "key",
    [
        "embedding.backbone_args.width",
        "embedding.loss_args.heat",
        "reconstruction.method_args.gain",
    ],
)
def test_plan_names_the_variant_the_file_and_the_line(key):
    with pytest.raises(posetune.InputError, match=f"^In the variant broken: .*{FAULT}"):
        posetune.plan("mine.yaml", ablating(key, "fault"))
    assert not Path("runs").exists()


def test_so_does_a_stage_that_fails_later():
    with pytest.raises(StudyError, match=f"^In the variant broken: .*{FAULT}'heat'"):
        run(ablating("embedding.loss_args.heat", "late"))


def test_so_does_a_trial_that_fails_later(capsys):
    results = run(ablating("reconstruction.method_args.gain", "late"))
    assert re.search(FAULT, results["variants"]["broken"]["seeds"][0]["error"])
    assert not results["variants"]["sound"]["failed"]
    assert re.search(f"variant broken.*{FAULT}", " ".join(capsys.readouterr().err.split()))


def test_a_finished_study_is_restored_without_its_code():
    first, folder = run(), Path("runs/studies/mine")
    kept = {name: (folder / name).read_bytes() for name in ("model.onnx", "probes.parquet")}
    for lose in (lambda file: file.write_text(CODE.replace("8 *", "9 *")), Path.unlink):
        lose(Path("lab.py"))
        sys.modules.pop("lab", None)
        for file in (Path("runs/mlflow.db"), *(folder / name for name in ("report.html", *kept))):
            file.unlink()
        shutil.rmtree("runs/mlflow-artifacts")
        storage = Path("runs").resolve()
        again = posetune.run("mine.yaml").results
        assert (again["test"], again["stages"]["computed"]) == (first["test"], 0)
        assert {name: (folder / name).read_bytes() for name in kept} == kept
        assert (folder / "report.html").is_file()
        assert_mlflow_is_whole(storage, again)
        with pytest.raises(posetune.InputError):
            run("embedding.epochs=2")

    shutil.rmtree("faces")
    assert run()["test"] == first["test"]
    noise_table("faces", seed=1)
    with pytest.raises(posetune.InputError, match="no module lab"):
        run()
    Path("lab.py").write_text(CODE)
    with pytest.raises(posetune.InputError, match="data: was"):
        run()
