"""Turns a command's options into settings."""

from typing import Any, TypeVar

from pydantic import ValidationError

from poseface.errors import InputError, suggest
from poseface.settings import Settings

S = TypeVar("S", bound=Settings)


def settings_of(kind: type[S], options: dict[str, Any]) -> S:
    """An option that is `None` keeps its default."""
    for name in options.keys() - kind.model_fields:
        raise InputError(f"Unknown option {name}. {suggest(name, kind.model_fields)}")
    try:
        return kind(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
    rule = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if not problem["loc"]:
        raise InputError(f"The command {rule}.")
    option = str(problem["loc"][0]).replace("_", "-")
    raise InputError(f"--{option} {rule}, not {problem['input']!r}.")
