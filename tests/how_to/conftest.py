import re
import shutil
import sysconfig
import venv

import pytest

from support.how_to import Reader
from support.needs import ROOT
from support.processes import BIN, finish


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """A copy of what the image's wheel is built from, since a build litters its folder."""
    copy = tmp_path_factory.mktemp("source")
    for name in [*re.findall(r"(?m)^!(.*)", (ROOT / ".dockerignore").read_text()), ".gitignore"]:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, copy)
    return copy


@pytest.fixture(scope="session")
def install(tmp_path_factory):
    """Installs into a new venv, which borrows this one's libraries and not its posetune."""

    def install(requirement):
        venv.create(folder := tmp_path_factory.mktemp("venv"), symlinks=True)
        (packages,) = folder.glob("lib/*/site-packages")
        # Python does not read the .pth files of a folder so added, one of which is the checkout.
        (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        python, ray = folder / "bin/python", folder / "bin/ray"
        ray.write_text(f"#!{python}\n" + (BIN / "ray").read_text().partition("\n")[2])
        ray.chmod(0o755)
        offline = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed"]
        finish([python, "-m", "pip", "install", *offline, requirement], env={"PYTHONPATH": ""})
        return folder

    return install


@pytest.fixture(scope="session")
def from_wheel(source, install, tmp_path_factory):
    work = tmp_path_factory.mktemp("wheel")
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    finish([BIN / "pip", "wheel", *offline, shutil.copytree(source, work / "source")], cwd=work)
    return install(*work.glob("*.whl"))


@pytest.fixture(scope="module")
def reader(request, from_wheel, tmp_path_factory):
    """Of the module's `PAGE`."""
    return Reader(request.module.PAGE, tmp_path_factory.mktemp("home"), from_wheel)


@pytest.fixture
def bring_photos(reader, assets):
    """Gives the reader the photos of this many London people, a detector and a recogniser."""

    def bring(people):
        photos = list(assets.glob("data/london/*/*.jpg"))
        for person in sorted({photo.name[:3] for photo in photos})[:people]:
            (folder := reader.named("photos/") / person).mkdir(parents=True)
            for photo in photos:
                if photo.name.startswith(person):
                    shutil.copy(photo, folder)
        shutil.copy(assets / "models/yunet.onnx", reader.named("yunet.onnx"))
        shutil.copy(assets / "models/mobilefacenet.onnx", reader.named("recogniser.onnx"))

    return bring
