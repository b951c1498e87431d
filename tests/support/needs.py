import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
ASSETS = Path(os.environ.get("POSETUNE_TEST_ASSETS", ROOT.parent / "shared")).resolve()
SECOND_STAGE_SEARCH = str(ROOT / "tests/support/second_stage.yaml")


def need(present, reason):
    """Skip on a machine that lacks something. CI must have everything, so there it fails."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name):
    need(path := shutil.which(name), f"{name} is not on PATH")
    return path
