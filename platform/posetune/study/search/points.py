"""The different trials that a space holds. Planning needs this too, so it loads no Optuna."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from math import inf, prod, sqrt
from typing import Any

from pydantic import ValidationError

from posetune.study.pipeline import everything_in, idle_settings, why_idle
from posetune.study.schema import SHARE_OF_VIEWS
from posetune.study.space import Distribution, Params, Value
from posetune.study.study import Study

Point = frozenset[tuple[str, Value]]


def point(params: Params) -> Point:
    return frozenset(params.items())


class Points:
    def __init__(self, study: Study[Any]) -> None:
        self._study, self._space = study, study.space

    def used(self, params: Params) -> Params | None:
        """Without the settings that the others make idle. `None` if they do not go together."""
        try:
            idle = self._idle(self._study.at(params))
        except ValidationError:
            return None
        return {k: params[k] for k in self._space if k in params and k not in idle}

    @cached_property
    def defaults(self) -> Params:
        """Each searched setting's default, or the nearest value that its distribution has."""
        return {key: _nearest(self._default(key), own) for key, own in self._space.items()}

    @cached_property
    def starts(self) -> list[Params]:
        """The points to try first. The first of them is the starting settings."""
        given = [
            self.used(self.defaults | own) for own in self._study.settings.search.start or [{}]
        ]
        # Defaults that do not go together, such as every γ at 0, give way to the ranges' tops.
        tops = self.used({key: own.values[-1] for key, own in self._space.items()})
        return [own for own in given if own is not None] or [tops or {}]

    def count(self, most: int) -> int:
        """How many different trials there are, up to this many."""
        if any(own.is_continuous for own in self._space.values()):
            return most
        conditional = set().union(*map(self._idle, self._study.cases))
        if prod(own.size for k, own in self._space.items() if k not in conditional) > 2 * most:
            return most
        return sum(1 for _ in islice(self.every(), most))

    def every(self) -> Iterator[Params]:
        """Each different trial of a finite space once, by changing one setting at a time."""
        tops = {key: own.values[-1] for key, own in self._space.items()}
        waiting, seen = deque([start := self.starts[0]]), {point(start)}
        looked: set[Point] = set()
        yield start
        while waiting:
            for key in (near := waiting.popleft()):
                for value in self._space[key].grid:
                    if point(raw := tops | near | {key: value}) in looked:
                        continue
                    looked.add(point(raw))
                    if (params := self.used(raw)) is not None and point(params) not in seen:
                        seen.add(point(params))
                        waiting.append(params)
                        yield params

    def _idle(self, settings: Any) -> set[str]:
        idle = idle_settings(settings)
        if not settings.synthesis.share:
            idle |= everything_in("synthesis", settings.synthesis.for_rendering(), "no views")
        return {key for key in self._space if why_idle(key, idle)}

    def _default(self, key: str) -> Value:
        section, name, *inner = key.split(".")
        if key == "synthesis.share":
            return SHARE_OF_VIEWS
        if inner:
            return 1.0 if (name, inner[-1], len(inner)) == ("terms", "weight", 2) else None
        with suppress(AttributeError):
            return getattr(type(self._study.settings).model_fields[section].default, name)
        return None


def _nearest(default: Value, distribution: Distribution) -> Value:
    values = distribution.values
    is_number = isinstance(default, int | float) and not isinstance(default, bool)
    if distribution.kind == "choice":
        if default in values or not is_number:
            return next((own for own in values if own == default), values[0])
        return min(values, key=lambda own: inf if isinstance(own, str) else abs(own - default))
    low, high = values
    middle = sqrt(low * high) if distribution.is_log else (low + high) / 2
    value = min(max(default, low), high) if is_number else middle
    return float(value) if distribution.is_continuous else round(value)
