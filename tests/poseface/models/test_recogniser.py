"""However a recogniser's file wants its images, it gets them that way."""

import numpy as np
import onnx
import onnxruntime
import pyarrow.parquet as pq
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper

import posetune
from poseface.data.images import fitted
from poseface.data.selection import Selection
from poseface.errors import InputError
from poseface.location import Location
from poseface.models.backbones import build_backbone, to_input
from poseface.models.calibration import Sample, calibrate
from poseface.models.convention import Convention
from poseface.models.onnx_export import standardised
from poseface.models.recogniser import model_file, model_hash, open_recogniser
from poseface.models.settings import BackboneSettings
from posetune.study.planning import plan_study
from support.makers import linear_recogniser, noise_table
from support.recognisers import rewritten

PIXELS = np.random.default_rng(0).integers(256, size=(5, 16, 16, 3), dtype=np.uint8)
IMAGES = np.float32(PIXELS.transpose(0, 3, 1, 2) / 127.5 - 1)


@pytest.fixture(scope="module")
def sample(estimated_london):
    return Sample.of(Selection([Location.of(estimated_london)]))


@pytest.mark.parametrize(
    ("input_range", "channels"),
    [
        ("-1..1", "rgb"),
        ("-1..1", "bgr"),
        ("0..255", "bgr"),
        ("0..1", "rgb"),
        ("imagenet", "rgb"),
        ("-128..127", "rgb"),
    ],
)
def test_real_faces_reveal_the_convention(assets, sample, tmp_path, input_range, channels):
    source = assets / "models/mobilefacenet.onnx"
    file = rewritten(source, tmp_path / "m.onnx", input_range, bgr=channels == "bgr")
    found = calibrate(open_recogniser(Location.of(file)), Convention(), sample)
    assert (found.input_range, found.input_channels) == (input_range, channels)


def test_one_photo_a_person_is_enough(assets, estimated_london, tmp_path):
    table = pq.read_table(estimated_london / "part-00000.parquet")[::10]
    (tmp_path / "lone").mkdir()
    pq.write_table(table.replace_schema_metadata(), tmp_path / "lone/faces.parquet")
    file = rewritten(assets / "models/mobilefacenet.onnx", tmp_path / "m.onnx", "0..255")
    sample = Sample.of(Selection([Location.of(tmp_path / "lone")]))
    found = calibrate(open_recogniser(Location.of(file)), Convention(), sample)
    assert found.input_range == "0..255"


def test_a_study_feeds_it_rightly_and_obeys_what_is_stated(assets, estimated_london, tmp_path):
    file = rewritten(assets / "models/mobilefacenet.onnx", tmp_path / "m.onnx", "0..1")
    for stated, expected in (("auto", "0..1"), ("-1..1", "-1..1")):
        overrides = [f"data={estimated_london}", f"embedding.backbone={file}"]
        plan = plan_study("demo", [*overrides, f"embedding.input_range={stated}"])
        assert [each.input_range for each in plan.graph.pins.conventions.values()] == [expected]


@pytest.mark.parametrize(
    "form",
    [
        {"nhwc": True},
        {"kind": TensorProto.FLOAT16},
        {"kind": TensorProto.UINT8, "input_range": "0..255", "nhwc": True, "bgr": True},
        {"input_range": "imagenet", "bgr": True},
        {"batch": 1, "reshape_to": 1},
        {"batch": 4, "reshape_to": 4},
        {"reshape_to": 1},
        {"outputs": ["norm"]},
        {"external": True},
    ],
    ids=str,
)
def test_each_form_gives_the_same_embeddings_and_is_exported_as_standard(tmp_path, form):
    expected = IMAGES.reshape(5, -1) @ linear_recogniser(tmp_path / "plain.onnx")
    file = Location.of(rewritten(tmp_path / "plain.onnx", tmp_path / "m.onnx", **form))
    stated = Convention(
        input_range=form.get("input_range", "auto"),
        input_channels="bgr" if "bgr" in form else "auto",
    )
    np.testing.assert_allclose(open_recogniser(file)(PIXELS, stated), expected, atol=0.05)
    session = onnxruntime.InferenceSession(standardised(file, stated).SerializeToString())
    (exported,) = session.run(None, {session.get_inputs()[0].name: IMAGES})
    np.testing.assert_allclose(exported, expected, atol=0.05)


def test_the_faces_choose_among_outputs(assets, sample, tmp_path):
    source = assets / "models/mobilefacenet.onnx"
    file = rewritten(source, tmp_path / "m.onnx", outputs=["classes", "norm"])
    recogniser = open_recogniser(Location.of(file))
    assert calibrate(recogniser, Convention(), sample).output == "vector"
    with pytest.raises(InputError, match="no output z"):
        calibrate(recogniser, Convention(output="z"), sample)


def test_arithmetic_at_the_graphs_start_tells_the_range(tmp_path):
    linear_recogniser(tmp_path / "m.onnx")
    model = onnx.load(tmp_path / "m.onnx")
    model.graph.input[0].name = "raw"
    model.graph.node.insert(0, helper.make_node("Div", ["centred", "half"], ["x"]))
    model.graph.node.insert(0, helper.make_node("Sub", ["raw", "half"], ["centred"]))
    model.graph.initializer.append(numpy_helper.from_array(np.float32(0.5), "half"))
    onnx.save(model, tmp_path / "m.onnx")
    assert open_recogniser(Location.of(tmp_path / "m.onnx")).conventions[0].input_range == "0..1"


def test_weights_beside_the_file_are_its_own_and_are_hashed(tmp_path, monkeypatch):
    matrices, files = [], []
    for seed in range(2):
        (tmp_path / str(seed)).mkdir()
        matrices.append(linear_recogniser(tmp_path / "plain.onnx", seed=seed))
        files.append(rewritten(tmp_path / "plain.onnx", tmp_path / f"{seed}/m.onnx", external=True))
    monkeypatch.chdir(tmp_path / "1")
    found = open_recogniser(model_file(files[0]))(PIXELS)
    np.testing.assert_allclose(found, IMAGES.reshape(5, -1) @ matrices[0], atol=1e-3)
    assert files[0].read_bytes() == files[1].read_bytes()
    assert len({model_hash(model_file(file)) for file in files}) == 2
    (tmp_path / "0/m.onnx.data").unlink()
    with pytest.raises(InputError, match=r"weights in m\.onnx\.data, which is not beside it"):
        open_recogniser(model_file(files[0]))


def test_a_narrow_input_is_trimmed_and_a_narrow_crop_is_extended():
    crop = np.random.default_rng(0).integers(256, size=(112, 112, 3), dtype=np.uint8)
    assert np.array_equal(narrow := fitted(crop, 112, 96), crop[:, 8:104])
    assert np.array_equal(fitted(narrow, 112, 112)[:, 8:104], narrow)


@pytest.mark.parametrize("offset", [1e7, None])
def test_a_collapsed_recogniser_is_refused_by_commands_and_studies(tmp_path, offset):
    faces, file = noise_table(tmp_path / "faces"), tmp_path / "m.onnx"
    linear_recogniser(file)
    model = onnx.load(file)
    model.graph.node.append(helper.make_node("Add" if offset else "Mul", ["y", "c"], ["z"]))
    model.graph.initializer.append(numpy_helper.from_array(np.float32(offset or 0), "c"))
    model.graph.output[0].name = "z"
    onnx.save(model, file)
    for command in (
        lambda: posetune.evaluate(str(faces), file),
        lambda: posetune.embed(str(faces), file, tmp_path / "e.parquet"),
        lambda: posetune.plan("demo", f"data={faces}", f"embedding.backbone={file}"),
    ):
        with pytest.raises(InputError, match="almost identical"):
            command()


@torch.no_grad()
def test_a_checkpoint_is_embedded_as_a_study_runs_it(tmp_path):
    faces, file = noise_table(tmp_path / "faces", people=1), tmp_path / "backbone.pth"
    torch.save(build_backbone(BackboneSettings(backbone="iresnet18"), 0).state_dict(), file)
    posetune.embed(str(faces), file, tmp_path / "e.parquet", input_channels="bgr")
    found = pq.read_table(tmp_path / "e.parquet")["embedding"].to_pylist()
    images = to_input(torch.from_numpy(Selection([faces]).pixels((112, 112))))
    for channels, fed in (("rgb", images.flip(1)), ("bgr", images)):
        net = build_backbone(BackboneSettings(backbone=str(file), input_channels=channels), 0)
        np.testing.assert_allclose(found, net.eval()(fed), atol=1e-4)


def test_evaluate_records_its_model_its_table_and_its_input(tmp_path):
    faces, file = noise_table(tmp_path / "faces"), tmp_path / "m.onnx"
    linear_recogniser(file)
    found = posetune.evaluate(str(faces), file, input_range="0..1")
    assert found["model"]["sha256"] == Location.of(file).sha256()
    assert (found["model"]["input_range"], found["model"]["input_channels"]) == ("0..1", "rgb")
    assert found["table"]["path"] == str(faces)
