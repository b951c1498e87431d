import subprocess
import sys

import pytest

from poseface import plugins
from poseface.errors import InputError
from support.needs import ROOT


@pytest.mark.parametrize("name", ["mine:net", "lab.faces_2:Loss"])
def test_a_module_and_a_name_are_a_plugin(name):
    assert plugins.is_plugin(name)


@pytest.mark.parametrize(
    "name", ["casia", "s3://bucket/x.onnx", "C:\\x.pth", "a:x.onnx", "timm/a:b", "a:", ":b", "1:b"]
)
def test_paths_and_urls_are_not(name):
    assert not plugins.is_plugin(name)


def test_a_name_is_loaded():
    assert plugins.load("poseface.errors:InputError") is InputError


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent.inner:net", "there is no module absent.inner"),
        ("needs_more:net", "importing needs_more failed.*absent"),
        ("unparsable:net", "importing unparsable failed.*SyntaxError"),
        ("poseface.errors:sugest", "has no sugest. Did you mean suggest"),
        ("net.py", "not of the form"),
    ],
)
def test_what_cannot_be_loaded_says_why(tmp_path, monkeypatch, name, message):
    (tmp_path / "needs_more.py").write_text("import absent")
    (tmp_path / "unparsable.py").write_text("def")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=message):
        plugins.load(name)


def test_what_planning_uses_loads_no_torch():
    modules = "poseface.plugins, poseface.methods.papers, poseface.methods.model"
    modules += ", poseface.training.supervision"
    code = f"import sys, {modules}; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT / "trainables", check=True)
