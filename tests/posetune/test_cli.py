"""The commands that need no study to run. `tests/end_to_end` has the rest."""

import json
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch

from poseface.data.selection import Selection
from poseface.evaluation.protocol_settings import ProtocolSettings
from poseface.evaluation.protocols import measure
from posetune import evaluate
from support.makers import linear_recogniser, noise_table
from support.needs import SECOND_STAGE_SEARCH
from support.photos import cfp_tree, plant
from support.processes import finish, posetune


def test_mobilefacenet_recognises_all_of_london(call, assets):
    call(
        "import",
        "london",
        assets / "data/london",
        "faces",
        "--detector",
        assets / "models/yunet.onnx",
    )
    printed = call("evaluate", "faces", "--model", assets / "models/mobilefacenet.onnx", "--json")
    found = json.loads(printed.out)
    assert found["rank1_by_abs_yaw"] == {"45": 1.0, "90": 1.0}
    assert found["accuracies"]["mean"]["probes"] == 624
    plan = call("plan", "reconstruction", "data=faces", "embedding.pretrained=false").out
    assert "780 faces of 78 people" in plan
    assert "Networks 6" in plan


def test_embed_writes_labels_and_embeddings_and_overwrites_only_its_own_files(call, tmp_path):
    table, matrix = noise_table("faces"), linear_recogniser("model.onnx")
    for _ in range(2):
        call("embed", "faces", "--model", "model.onnx", "--out", "out.parquet")
    written = pq.read_table("out.parquet")
    faces = Selection([table])
    images = faces.pixels((16, 16)).transpose(0, 3, 1, 2).reshape(48, -1) / 127.5 - 1
    np.testing.assert_allclose(written["embedding"].to_pylist(), images @ matrix, atol=1e-3)
    assert written.drop_columns("embedding").to_pylist() == faces.labels.to_pylist()
    for out, cause in (("model.onnx", "exists"), ("faces/e.parquet", "part of the face table")):
        assert cause in call("embed", "faces", "--model", "model.onnx", "--out", out, expect=2).err


def test_evaluate_calls_rendered_faces_synthetic(call, heads):
    linear_recogniser("model.onnx")
    assert "16 synthetic heads" in call("evaluate", heads, "--model", "model.onnx").out


def test_evaluate_scores_both_of_cfps_protocols(call, folder):
    linear_recogniser("model.onnx")
    assert "Pairs: 4 in FF, 4 in FP." in call("import", "cfp", cfp_tree(folder / "in"), "cfp").out
    found = json.loads(call("evaluate", "cfp", "--model", "model.onnx", "--json").out)
    assert {name: each["pairs"] for name, each in found["verification"].items()} == {
        "FF": 4,
        "FP": 4,
    }
    assert list(found["rank1_by_abs_yaw"]) == ["90"]
    printed = call("evaluate", "cfp", "--model", "model.onnx", "--false-accept-rate", 0.05).out
    assert f"AUC {found['verification']['FP']['auc']:.4f}" in printed
    assert (
        "2 impostor pairs are too few to set a threshold for a false-accept rate of 0.05" in printed
    )


def test_evaluate_takes_settings_and_a_metric_from_the_working_folder(call, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    noise_table("faces", yaws=(0, 1, 2, 40, -80))
    linear_recogniser("model.onnx")
    (tmp_path / "widths.py").write_text(
        "def of(labels, e):\n    print('hi')\n    return e.shape[1]"
    )
    command = ["evaluate", "faces", "--model", "model.onnx", "--metric", "widths:of", "--draws", 3]
    found = json.loads(call(*command, "--json").out)
    assert (found["metrics"], found["p1"]["draws"]) == ({"widths:of": 24}, 3)
    assert found == evaluate("faces", "model.onnx", metrics=["widths:of"], draws=3)
    printed = call(*command).out
    for part in ("P2,", "over 3 draws", "Continuous bins", "By guessing", "widths:of: 24"):
        assert part in printed


def test_evaluate_shrinks_the_probes_and_not_the_gallery(call):
    table = noise_table("faces", people=60, yaws=(0, 45))
    linear_recogniser("model.onnx")
    embedded = []
    for options in ((), ("--shrink-px", 8)):
        call("embed", "faces", "--model", "model.onnx", "--out", "out.parquet", *options)
        embedded.append(np.array(pq.read_table("out.parquet")["embedding"].to_pylist()))
    views = np.stack([embedded[0], *embedded])
    expected = measure(Selection([table]).labels, views, [], "shared", ProtocolSettings(), 0)
    found = call("evaluate", "faces", "--model", "model.onnx", "--shrink-px", 8, "--json").out
    assert expected.items() <= json.loads(found).items()
    assert expected["accuracies"] != evaluate("faces", "model.onnx")["accuracies"]


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--draws", 1, "--draws should be greater than or equal to 2, not 1"),
        ("--false-accept-rate", 1, "--false-accept-rate should be less than 1"),
        ("--metric", "mine.py", "--metric must be given as module:name"),
        ("--metric", "absent:score", "no module absent"),
        ("--shrink-px", 0, "--shrink-px must be 1 or more"),
        ("--seed", -1, "--seed must be 0 or more"),
        ("--captures", "apart", "shared or separate"),
        ("--captures", "separate", "from another capture"),
    ],
)
def test_evaluate_refuses_bad_options_before_it_loads_the_model(call, option, value, cause):
    noise_table("faces", people=2)
    assert cause in call("evaluate", "faces", "--model", "absent.onnx", option, value, expect=2).err


def test_the_audit_exits_with_2_on_a_leak_and_names_it(call, folder):
    for name in ("al", "bo"):
        call("import", "folders", plant(folder / f"{name}-photos", [f"{name}/1.png"]), name)
    assert "Leaks: none." in call("audit", "al").out
    printed = call("audit", "al", "bo", "--json", expect=2)
    assert [leak["kind"] for leak in json.loads(printed.out)["leaks"]] == ["photo"]
    assert "the same photo: al/1.png of al" in printed.err


@pytest.mark.parametrize("command", ["plan", "run"])
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["demo", "search.trails=3"], "Did you mean search.trials?"),
        (["demo", "reconstruction.patience={int: [8, 1]}"], "impossible range"),
        (["absent.yaml"], "no study file absent.yaml"),
        (["demo", "data=absent"], "absent does not exist"),
        (["demo", "data=."], "not a face table"),
        (["demo", "embedding.backbone=absent.onnx"], "absent.onnx does not exist"),
        (["demo", "rendered.people=8", "split.folds=5"], "Too few identities"),
        (["demo", "data=turned"], "no frontal faces"),
        (["demo", "data=radians"], "are the angles in radians?"),
        (["demo", "data=[good, ./good]"], "same photo"),
        (["demo", "embedding.batch_size=3", "resources.embedding.workers=2"], "4 or more, not 3"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(call, tmp_path, command, arguments, cause):
    for name, yaws in {"turned": (30, 60), "radians": (0, 1.57), "good": (0, 45)}.items():
        noise_table(name, yaws=yaws)
    assert cause in call(command, *arguments, expect=2).err
    assert not (tmp_path / "runs").exists()


def test_run_refuses_a_bad_timm_model_before_it_writes(call, tmp_path):
    printed = call("run", "demo", "embedding.backbone=timm/resnett18", expect=2)
    assert "Did you mean timm/resnet18?" in printed.err
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize("command", ["plan", "run"])
def test_more_gpus_than_there_are_exits_with_2_and_writes_nothing(tmp_path, command):
    gpus = torch.cuda.device_count()
    request = f"resources.embedding={{workers: {gpus + 1}, gpus: 1}}"
    errors = posetune(command, "demo", request, cwd=tmp_path, expect=2).stderr
    assert f"and {gpus + 1} GPUs. There are" in errors
    assert "Traceback" not in errors
    assert not list(tmp_path.iterdir())


def test_an_ascii_terminal_still_gets_the_result(folder):
    printed = posetune("audit", noise_table(folder / "faces"), env={"PYTHONIOENCODING": "ascii"})
    assert "Leaks: none." in printed.stdout


def test_a_job_cannot_store_its_study_where_ray_would_delete_it(call):
    storage = "session/runtime_resources/working_dir_files/package/runs"
    assert "Ray deletes" in call("run", "demo", "--storage", storage, expect=2).err


def test_the_shell_completes_shipped_studies_and_files(call, tmp_path, monkeypatch):
    for name in ("pose-study.yaml", "pose-notes.txt"):
        (tmp_path / name).touch()
    monkeypatch.setenv("_POSETUNE_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", "posetune run pose")
    monkeypatch.setenv("COMP_CWORD", "2")
    assert call().out.split() == ["pose-study.yaml", "pose_demo"]


def test_help_loads_no_library_but_typer():
    code = "import sys, posetune.cli as c; c.app(standalone_mode=False); print(*sys.modules)"
    loaded = finish([sys.executable, "-c", code, "--help"]).stdout.split()
    assert "train-regressor" in loaded
    assert not {"numpy", "pyarrow", "pydantic", "rich"}.intersection(loaded)


def test_plan_says_where_and_how_long(call, monkeypatch):
    monkeypatch.setattr("posetune.execution.expected.cpu_count", lambda: 8)
    printed = call("plan", SECOND_STAGE_SEARCH).out
    assert "this one, with 8 cores" in printed
    assert "trainings: 4 at a time, each on 2 cores" in printed
    assert "trials: 8 at a time, each on 1 core" in printed
    assert "Time     roughly" in printed


def test_planning_loads_nothing_heavy(tmp_path):
    study = "'demo', 'embedding.backbone=timm/resnet18', 'synthesis.share=0.5'"
    code = f"import sys, posetune.cli; posetune.plan({study}); print(*sys.modules)"
    loaded = finish([sys.executable, "-c", code], cwd=tmp_path).stdout.split()
    assert "poseface.data.splits" in loaded
    assert not {"torch", "timm", "ray", "mlflow", "optuna", "numba"}.intersection(loaded)
