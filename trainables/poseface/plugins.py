"""Loads a user's own code, which a study names as `module:name`. This module loads no torch."""

import importlib
import re
import sys
from pathlib import Path
from typing import Any

from poseface.errors import InputError, suggest

_NAME = re.compile(r"(?!\d)\w+(\.(?!\d)\w+)*:(?!\d)\w+")


def is_plugin(name: str) -> bool:
    """Paths and URLs are not, even with a colon."""
    return _NAME.fullmatch(name) is not None


def look_in_working_folder() -> None:
    """As `python -m` does, but last, so that no file there can hide a library."""
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)


def load(name: str) -> Any:
    """Import the module from Python's path, and give what it calls by that name."""
    if not is_plugin(name):
        raise InputError(f"{name} is not of the form module:name.")
    path, attribute = name.split(":")
    try:
        module = importlib.import_module(path)
    except Exception as error:  # Importing runs the user's code, which can fail in any way.
        if isinstance(error, ModuleNotFoundError) and f"{path}.".startswith(f"{error.name}."):
            raise InputError(f"{name}: there is no module {path} on Python's path.") from None
        raise InputError(f"{name}: importing {path} failed with {error!r}.") from error
    if not hasattr(module, attribute):
        public = [each for each in vars(module) if not each.startswith("_")]
        hint = suggest(attribute, public) if public else "It defines nothing."
        raise InputError(f"{name}: {path} has no {attribute}. {hint}")
    return getattr(module, attribute)
