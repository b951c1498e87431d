import os
import shutil
import signal

import pytest
from hypothesis import settings

import posetune
from poseface.data.writing import write_table
from poseface.location import Location
from poseface.synthesis.portraits import render_faces
from poseface.synthesis.views import RenderSettings
from support.needs import ASSETS, need

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

# Started in the background, this process and all that it starts would ignore the tests' Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Tests must not reach a developer's own cluster, tracking server or cloud account.
for name in list(os.environ):
    if name.startswith(("AWS_", "MLFLOW_")) or name in ("RAY_ADDRESS", "POSETUNE_STORAGE"):
        del os.environ[name]
os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_DEFAULT_REGION": "us-east-1"}
os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "ORT_DISABLE_TELEMETRY": "1"}
# Tests start hundreds of processes, and each would otherwise compile all of the source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture(scope="session")
def assets():
    """Real photos and models, which the project may not carry."""
    need((ASSETS / "models").is_dir(), f"POSETUNE_TEST_ASSETS ({ASSETS}) has no test assets")
    return ASSETS


@pytest.fixture(scope="session")
def heads(tmp_path_factory):
    """A face table of 16 synthetic people, with 2 frontal and 4 turned faces each."""
    folder = Location.of(tmp_path_factory.mktemp("heads"))
    write_table(render_faces(RenderSettings(people=16, frontal_views=2, turned_views=4)), folder)
    return folder


@pytest.fixture
def folder(tmp_path):
    return Location.of(tmp_path)


@pytest.fixture(scope="session")
def london_photos(assets, tmp_path_factory):
    """A folder for each of 24 London people, with the name of each photo's pose."""
    root = tmp_path_factory.mktemp("london-photos")
    people = sorted(photo.name[:3] for photo in assets.glob("data/london/neutral_front/*.jpg"))[:24]
    for photo in assets.glob("data/london/*/*.jpg"):
        if photo.name[:3] in people:
            (root / photo.name[:3]).mkdir(exist_ok=True)
            shutil.copy(photo, root / photo.name[:3] / f"{photo.parent.name}.jpg")
    return root


@pytest.fixture(scope="session")
def estimated_london(assets, london_photos, tmp_path_factory):
    """Their face table, with estimated yaws."""
    table, detector = tmp_path_factory.mktemp("london") / "faces", assets / "models/yunet.onnx"
    posetune.import_faces("folders", london_photos, table, detector, estimate_pose=True)
    return table
