"""Turns a command's options into settings."""

from typing import Any, TypeVar

from pydantic import ValidationError

from poseface.errors import InputError, suggest
from poseface.settings import Settings, broken_rule

S = TypeVar("S", bound=Settings)


def settings_of(kind: type[S], options: dict[str, Any], **spellings: str) -> S:
    """`None` keeps a default. `spellings` has the options that are named unlike their settings."""
    for name in options.keys() - kind.model_fields:
        raise InputError(f"Unknown option {name}. {suggest(name, kind.model_fields)}")
    try:
        return kind(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
    rule = broken_rule(problem)
    if not problem["loc"]:
        raise InputError(f"The command {rule}.")
    name = str(problem["loc"][0])
    option = spellings.get(name, name).replace("_", "-")
    raise InputError(f"--{option} {rule}, not {problem['input']!r}.")
