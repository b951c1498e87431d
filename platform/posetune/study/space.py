"""The search space: settings written as distributions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import FiniteFloat, TypeAdapter, ValidationError

from poseface.errors import InputError, suggest

Value = Any
"""A number, a word, true or false, or null."""
Params = dict[str, Value]
"""One point of the space, by dotted key, such as `reconstruction.gamma_self`."""

_RANGES: dict[str, TypeAdapter[Any]] = {
    "uniform": TypeAdapter(tuple[FiniteFloat, FiniteFloat]),
    "loguniform": TypeAdapter(tuple[FiniteFloat, FiniteFloat]),
    "int": TypeAdapter(tuple[int, int]),
    "logint": TypeAdapter(tuple[int, int]),
}
KINDS = (*_RANGES, "choice")


@dataclass(frozen=True)
class Distribution:
    kind: str
    values: tuple[Any, ...]
    """The two ends of a range, both included, or the choices."""

    @property
    def is_log(self) -> bool:
        return self.kind.startswith("log")

    @property
    def is_continuous(self) -> bool:
        return self.kind.endswith("uniform")

    @property
    def grid(self) -> Sequence[Any]:
        """Every value, or the two ends of a continuous range."""
        return range(self.values[0], self.values[1] + 1) if "int" in self.kind else self.values

    @property
    def size(self) -> int:
        return len(self.grid)

    def __contains__(self, value: Value) -> bool:
        if not self.is_continuous:
            return value in self.grid
        return isinstance(value, int | float) and self.values[0] <= value <= self.values[1]

    def __str__(self) -> str:
        return f"{{{self.kind}: {show(self.values)}}}"


def show(value: object, digits: int = 6) -> str:
    """A value as a study file would have it."""
    if isinstance(value, bool) or value is None:
        return str(value).lower()
    if isinstance(value, tuple | list):
        return f"[{', '.join(show(each, digits) for each in value)}]"
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value)


def parse_distribution(key: str, written: Mapping[str, Any]) -> Distribution:
    if len(written) != 1:
        raise InputError(f"{key} must be a value, or one distribution such as {{uniform: [0, 1]}}.")
    ((kind, values),) = written.items()
    if kind not in KINDS:
        raise InputError(f"{key}: unknown distribution {kind}. {suggest(kind, KINDS)}")
    if kind == "choice":
        if not (isinstance(values, list) and values and all(isinstance(v, str) for v in values)):
            raise InputError(f"{key}: choice needs a list of plain values, not {values}.")
        return Distribution(kind, tuple(values))
    try:
        low, high = _RANGES[kind].validate_python(values)
    except ValidationError:
        numbers = "whole numbers" if kind.endswith("int") else "numbers"
        raise InputError(f"{key}: {kind} needs two {numbers}, [low, high], not {values}.") from None
    distribution = Distribution(kind, (low, high))
    if low >= high:
        raise InputError(f"{key}: {distribution} is an impossible range: low must be below high.")
    if distribution.is_log and low <= 0:
        raise InputError(f"{key}: {distribution} is an impossible range: it must start above 0.")
    return distribution
