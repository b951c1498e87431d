"""The software that a result came from."""

import platform
from functools import cache
from importlib.metadata import PackageNotFoundError, version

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
