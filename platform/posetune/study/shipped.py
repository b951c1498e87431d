"""The studies that come with posetune. This module loads nothing heavy, for shell completion."""

from importlib.resources import files
from importlib.resources.abc import Traversable
from importlib.util import find_spec

_PACKAGE = "posetune_studies"


def shipped_studies() -> dict[str, Traversable]:
    """By name. A job that only puts the source on PYTHONPATH has none."""
    folder = files(_PACKAGE).iterdir() if find_spec(_PACKAGE) else ()
    return {file.name.removesuffix(".yaml"): file for file in folder if file.name.endswith(".yaml")}
