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
        # A job can run posetune from its source, and ONNX Runtime has a build for GPUs.
        found[package] = _version(package) or _version(f"{package}-gpu") or "not installed"
    return found


def _version(package: str) -> str | None:
    try:
        return version(package)
    except PackageNotFoundError:
        return None


def source_hash() -> str:
    """Of posetune's own code and templates, which can change while its version does not."""
    roots = Path(__file__).parent, Path(poseface.__file__).parent
    files = (file for root in roots for kind in ("*.py", "*.jinja") for file in root.rglob(kind))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(files)))).hexdigest()
