"""What is registered by name, and so is not imported until it is used."""

import shutil
import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import pytest

from poseface.evaluation.protocols import PROTOCOLS
from poseface.methods.embedding import EmbeddingSettings
from poseface.methods.papers import PAPERS
from poseface.models.identity_losses import NAMES
from poseface.models.settings import BUILT_IN, BackboneSettings
from posetune.study.graph import stage
from posetune.study.reach import forget
from support.needs import ROOT

FIRST, SECOND = "first_stage:train_network", "second_stage:refit_head"
BACKBONES = [BackboneSettings(backbone=name) for name in (*BUILT_IN, "timm/resnet18")]
LOSSES = [EmbeddingSettings(loss=name) for name in NAMES]
HEADS = {
    paper.SECOND(method=name, loss="softmax") for paper in PAPERS for name in paper.SECOND.HEADS
}
REGISTERED = [
    *((own.builder, FIRST, own) for own in BACKBONES),
    *((own.loss_class, FIRST, own) for own in LOSSES),
    *((paper.FIRST.NETWORK, FIRST, paper.FIRST()) for paper in PAPERS),
    *((own.head_class, SECOND, own) for own in sorted(HEADS, key=repr)),
    *((name, "evaluation:measure_protocols", None) for name in PROTOCOLS),
]


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """Of poseface. Keys are read from it, in place of the real one."""
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "trainables/poseface", tmp_path / "poseface", ignore=ignored)
    spec = ModuleSpec("poseface", None, origin=str(tmp_path / "poseface/__init__.py"))
    spec.submodule_search_locations = [str(tmp_path / "poseface")]
    monkeypatch.setitem(sys.modules, "poseface", SimpleNamespace(__spec__=spec))
    yield tmp_path
    forget()


@pytest.mark.parametrize(("name", "function", "settings"), REGISTERED)
def test_a_stages_key_covers_what_is_registered(copy, name, function, settings):
    def key():
        forget()
        return stage("kind", "title", function, settings=settings).key

    before, (module, attribute) = key(), name.split(":")
    with (copy / f"{module.replace('.', '/')}.py").open("a") as file:
        file.write(f"{attribute}.scale = 3\n")
    assert key() != before
