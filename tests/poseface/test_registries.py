"""What is registered by name, and so is not imported until it is used."""

import shutil

import pytest

from poseface.evaluation.protocols import PROTOCOLS
from poseface.models.settings import BUILT_IN
from posetune.study.code import code_hash
from posetune.study.stage import FUNCTIONS
from support.needs import ROOT

STAGES = dict.fromkeys(BUILT_IN.values(), "embedding") | dict.fromkeys(PROTOCOLS, "protocols")


@pytest.mark.parametrize(("name", "stage"), STAGES.items())
def test_a_stages_key_covers_what_is_registered(tmp_path, name, stage):
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "trainables/poseface", tmp_path / "poseface", ignore=ignored)
    with (tmp_path / f"{name.partition(':')[0].replace('.', '/')}.py").open("a") as file:
        file.write("edited = True\n")
    module = FUNCTIONS[stage].partition(":")[0]
    assert code_hash(module, tmp_path) != code_hash(module)
