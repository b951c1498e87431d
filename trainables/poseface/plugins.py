"""Loads the code that a study names as `module:name`. This module loads no torch."""

import importlib
import inspect
import re
import sys
import traceback
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from poseface.errors import DivergedError, InputError, PluginError, PrunedError, suggest

_NAME = re.compile(r"(?!\d)\w+(\.(?!\d)\w+)*:(?!\d)\w+")
_OURS = ("poseface", "posetune")
_loaded: set[str] = set()
"""The top-level packages that users' code has come from."""


def is_plugin(name: str) -> bool:
    """Paths and URLs are not, even with a colon."""
    return _NAME.fullmatch(name) is not None


def is_users(name: str) -> bool:
    return name.partition(".")[0] not in _OURS


def one_of(name: str, built_in: Collection[str]) -> str:
    """For a setting that names built-in code, or a user's."""
    if name in built_in or is_plugin(name):
        return name
    raise ValueError(f"must be {', '.join(built_in)} or module:name".replace("be  or", "be"))


def look_in_working_folder() -> None:
    """As `python -m` does, but last, so that no file there can hide a library."""
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)


def load(name: str) -> Any:
    """Import the module from Python's path, and give what it calls by that name."""
    if not is_plugin(name):
        raise InputError(f"{name} is not of the form module:name.")
    path, attribute = name.split(":")
    _loaded.add(path.partition(".")[0])
    try:
        module = importlib.import_module(path)
    except Exception as error:  # Importing runs the user's code, which can fail in any way.
        if isinstance(error, ModuleNotFoundError) and f"{path}.".startswith(f"{error.name}."):
            raise InputError(f"{name}: there is no module {path} on Python's path.") from None
        raise InputError(
            f"{name}: importing {path} failed. {blame(error) or repr(error)}"
        ) from error
    if not hasattr(module, attribute):
        public = [each for each in vars(module) if not each.startswith("_")]
        hint = suggest(attribute, public) if public else "It defines nothing."
        raise InputError(f"{name}: {path} has no {attribute}. {hint}")
    return getattr(module, attribute)


def call(name: str, given: Mapping[str, Any], *positional: Any, **offered: Any) -> Any:
    """Call it with the user's arguments, and with those `offered` that its signature names."""
    return load(name)(*positional, **checked_keywords(name, given, len(positional), **offered))


def checked_keywords(
    name: str, given: Mapping[str, Any], positional: int, /, **offered: Any
) -> dict[str, Any]:
    """Those of `call`. They are refused unless it takes them after this many other arguments."""
    try:
        signature = inspect.signature(function := load(name))
        keywords = {key: offered[key] for key in offered.keys() & signature.parameters} | {**given}
        signature.bind(*range(positional), **keywords)
    except TypeError as error:
        raise InputError(f"{name}{where(function)} cannot be called that way: {error}.") from None
    return keywords


def where(code: Any) -> str:
    """The file and line of a user's class or function, in brackets."""
    try:
        place = f" ({inspect.getfile(code)}, line {inspect.getsourcelines(code)[1]})"
    except (OSError, TypeError):
        return ""
    return place if is_users(code.__module__) else ""


def blame(error: BaseException) -> str | None:
    """The error, after the last line of a user's own code that it passed through."""
    for frame, line in reversed([*traceback.walk_tb(error.__traceback__)]):
        file, package = frame.f_code.co_filename, frame.f_globals.get("__name__", "").split(".")[0]
        is_library = "-packages" in file or package in sys.stdlib_module_names or "<" in file
        if _loaded and is_users(package) and (package in _loaded or not is_library):
            return f"{file}, line {line}: {type(error).__name__}: {error}"
    return None


@contextmanager
def naming_the_users_line() -> Iterator[None]:
    try:
        yield
    except (DivergedError, InputError, MemoryError, PluginError, PrunedError):
        raise
    except Exception as error:
        if said := blame(error):
            raise PluginError(said) from error
        raise
