"""The base of every group of settings."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, Self, cast

from pydantic import AfterValidator, BaseModel, ConfigDict
from pydantic_core import ErrorDetails

MOST_EPOCHS = 10_000
MOST_TRIALS = 100_000
LARGEST_BATCH = 65_536
SEEDS = 2**32

Idle = dict[str, str]
"""The settings that cannot affect the result, each with the reason."""
Reads = Callable[[str, str], bool]
"""Whether the code at a `module:name` reads an attribute of this name."""


class Settings(BaseModel):
    """Checked when made and never changed. An unknown key is an error."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        # Else a default of 0 and a written 0.0 would name different stages.
        validate_default=True,
    )

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    def with_(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def part[S: "Settings"](self, kind: type[S]) -> S:
        """Only the settings of one of its base classes."""
        own: Any = kind.model_construct(**{name: getattr(self, name) for name in kind.model_fields})
        return cast(S, own)

    def idle(self, reads: Reads) -> Idle:
        """Giving all of these their defaults must leave the result as it is."""
        return {}

    def named_code(self) -> list[str]:
        """Each `module:name` that these settings make a stage run."""
        return []


def _typed(value: Any) -> Any:
    """A study file's scalars are text, and a user's code has no declared types to read them by."""
    if isinstance(value, dict):
        return {name: _typed(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_typed, value))
    if not isinstance(value, str):
        return value
    for number in (int, float) if any(map(str.isdigit, value)) else ():
        with suppress(ValueError):
            return number(value)
    return {"true": True, "false": False, "null": None}.get(value.lower(), value)


Arguments = Annotated[dict[str, Any], AfterValidator(_typed)]
"""Keyword arguments for code that a setting names."""


def broken_rule(problem: ErrorDetails) -> str:
    """Pydantic's message, as the words that follow a setting's name."""
    rule = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return rule.partition(", unable")[0]
