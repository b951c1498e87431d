"""What commit 85b574d stored. `tests/released/make.py` says what it holds."""

import tarfile

from support.needs import ROOT


def unpack(folder):
    with tarfile.open(ROOT / "tests/released/format-1.tar.xz") as packed:
        packed.extractall(folder, filter="data")
    return folder
