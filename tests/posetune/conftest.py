import shutil
import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import pytest

import poseface
from posetune import cli
from posetune.study.reach import forget
from support.source import Tree


@pytest.fixture
def call(monkeypatch, capsys, tmp_path):
    """Runs a command in this process, from a new folder, and gives what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)

    def call(*arguments, expect=0):
        monkeypatch.setattr(sys, "argv", ["posetune", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        printed = capsys.readouterr()
        assert ended.value.code == expect, printed.err
        return printed

    return call


@pytest.fixture
def tree(tmp_path, monkeypatch):
    (folder := tmp_path / "site-packages").mkdir()
    monkeypatch.syspath_prepend(folder)
    yield Tree(folder)
    forget()


@pytest.fixture
def own(tree, monkeypatch):
    """A tree with a copy of poseface, which is found in place of the real one."""
    copy = tree.folder / "poseface"
    shutil.copytree(poseface.__path__[0], copy, ignore=shutil.ignore_patterns("__pycache__"))
    spec = ModuleSpec("poseface", None, origin=str(copy / "__init__.py"))
    spec.submodule_search_locations = [str(copy)]
    monkeypatch.setitem(sys.modules, "poseface", SimpleNamespace(__spec__=spec))
    return tree
