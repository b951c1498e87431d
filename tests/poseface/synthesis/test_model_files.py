import json
import zipfile

import numpy as np
import pytest

from poseface.errors import InputError
from poseface.synthesis import ict
from poseface.synthesis.head import procedural_head
from poseface.synthesis.model_files import load_model
from support.shapes import ARRAYS, ict_model, save_model

HEAD = procedural_head()


def test_a_saved_model_comes_back_under_a_name_of_its_arrays(tmp_path):
    model = load_model(save_model(tmp_path / "a.npz", notes=np.array(["ignored"], object)))
    for name in ARRAYS:
        np.testing.assert_array_equal(getattr(model, name), getattr(HEAD, name))
    assert model.name == load_model(save_model(tmp_path / "b.npz")).name
    assert model.name != load_model(save_model(tmp_path / "c.npz", mean=HEAD.mean + 1)).name


def test_further_modes_are_dropped_and_missing_ones_do_nothing(tmp_path):
    modes = {"identity": np.tile(HEAD.identity, (2, 1, 1)), "expression": HEAD.expression[:4]}
    model = load_model(save_model(tmp_path / "a.npz", **modes, signed_expression=True))
    np.testing.assert_array_equal(model.identity, HEAD.identity)
    assert (len(model.expression), model.expression[4:].any()) == (29, False)
    assert model.signed_expression


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [
        ("mean", None, "lacks"),
        ("mean", HEAD.mean.ravel(), r"must be \[V, 3\]"),
        ("mean", HEAD.mean * 10, "centimetres"),
        ("mean", HEAD.mean * (1, -1, 1), "y up"),
        ("mean", HEAD.mean.astype(str), "finite numbers"),
        ("identity", HEAD.identity[:, :-1], "must be"),
        ("identity", HEAD.identity + HEAD.mean, "offsets"),
        ("expression", HEAD.expression * np.nan, "finite"),
        ("expression", np.array([print], object), "cannot be read"),
        ("triangles", HEAD.triangles + 1, "integers from 0"),
        ("triangles", HEAD.triangles * 1.0, "integers"),
        ("triangles", HEAD.triangles[:, ::-1], "counter-clockwise"),
        ("landmarks", HEAD.landmarks[:5], r"\[68\]"),
        ("landmarks", HEAD.landmarks[::-1], "order"),
        ("signed_expression", np.ones(3), "boolean"),
    ],
)
def test_a_malformed_array_is_named(tmp_path, name, array, message):
    with pytest.raises(InputError, match=message) as refused:
        load_model(save_model(tmp_path / "model.npz", **{name: array}))
    assert f"`{name}`" in str(refused.value)


def test_what_is_no_model_is_refused(tmp_path):
    (tmp_path / "text.npz").write_text("mean")
    with zipfile.ZipFile(tmp_path / "cut.npz", "w") as archive:
        archive.writestr("mean.npy", b"\x93NUMPY")
    for name, message in {
        "absent": "does not exist",
        "text.npz": "not an npz",
        "cut.npz": "`mean`",
        "": "lacks generic_neutral_mesh.obj",
    }.items():
        with pytest.raises(InputError, match=message):
            load_model(str(tmp_path / name))


def test_the_upstream_folder_keeps_what_the_npz_keeps(assets):
    with np.load(assets / "models/ict_facekit.npz") as arrays:
        np.testing.assert_array_equal(ict.KEPT_VERTICES, arrays["source_vertex"])
        for name, (first, *others) in zip(arrays["expression_names"], ict.EXPRESSIONS, strict=True):
            assert first == (f"{name}_L" if others else name)
    assert ict_model(assets).mean.shape == (len(ict.KEPT_VERTICES), 3)


def test_the_upstream_folder_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(ict, "KEPT_VERTICES", np.r_[0:40, 50:78])
    kept = HEAD.mean[HEAD.landmarks]
    points = np.insert(kept, [40] * 10, 0, axis=0)
    (folder := tmp_path / "FaceXModel").mkdir()

    def write(name, positions, more=""):
        lines = "".join(f"v {x} {y} {z}\r\n" for x, y, z in positions)
        (folder / f"{name}.obj").write_text(f"# mesh\n{lines}vt 0 0\nvn 0 0 1\n{more}")

    write("generic_neutral_mesh", points, "f 37/1 59/1 65/1 56/1\nf 1 2 45\n")
    for number in range(30):
        write(f"identity{number:03}", points + number / 100)
    for name in sum(ict.EXPRESSIONS, ()):
        write(name, points + 0.5)
    indices = {"idx_to_landmark_verts": ict.KEPT_VERTICES.tolist()}
    (folder / "vertex_indices.json").write_text(json.dumps(indices))

    model = load_model(str(tmp_path))
    np.testing.assert_allclose(model.mean[model.landmarks], kept)
    np.testing.assert_allclose(model.identity[7], 0.07, atol=1e-5)
    np.testing.assert_allclose(model.expression[:, 0, 0], [0.5] * 16 + [1] * 13, atol=1e-5)
    assert model.triangles.tolist() == [[36, 48, 54], [36, 54, 45]]
    write("identity004", points[:30])
    with pytest.raises(InputError, match=r"identity004\.obj must hold all"):
        load_model(str(folder))
