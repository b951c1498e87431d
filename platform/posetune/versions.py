"""The software that a result came from."""

import hashlib
import platform
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import poseface

_PACKAGES = ("posetune", "torch", "timm", "ray", "optuna", "mlflow", "numpy", "onnxruntime")


@cache
def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        try:
            found[package] = version(package)
        except PackageNotFoundError:  # A job can run posetune from its source.
            found[package] = "not installed"
    return found


def source_hash() -> str:
    """Of posetune's own code and templates, which can change while its version does not."""
    roots = Path(__file__).parent, Path(poseface.__file__).parent
    files = (file for root in roots for kind in ("*.py", "*.jinja") for file in root.rglob(kind))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(files)))).hexdigest()
