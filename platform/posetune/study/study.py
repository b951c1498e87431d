"""A checked study: its settings, and the distributions that some of them are drawn from."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from poseface.models.settings import BackboneSettings
from posetune.study.schema import CommonSettings
from posetune.study.space import Distribution, Params
from posetune.study.yaml_text import set_key


@dataclass(frozen=True)
class Study[S: CommonSettings]:
    """In `settings`, a searched key holds its distribution's last value."""

    settings: S
    space: dict[str, Distribution]
    arguments: tuple[str, ...] = field(default=(), kw_only=True, compare=False)
    """The file and the overrides that it was read from."""
    written: dict[str, Any] = field(default_factory=dict, kw_only=True, compare=False)
    """What they say together."""

    @property
    def cost(self) -> str | None:
        """The second objective."""
        search = getattr(self.settings, "search", None)
        stopping = {f"{self.settings.SECOND.SECTION}.{key}" for key in ("epochs", "patience")}
        if (cost := getattr(search, "second_objective", "none")) == "auto":
            return "epochs" if stopping & self.space.keys() else None
        return None if cost == "none" else str(cost)

    def at(self, params: Params) -> S:
        """The settings of the trial with these params."""
        if not (searched := self.space.keys() & params.keys()):
            return self.settings
        values = self.settings.model_dump()
        for key in searched:
            set_key(values, key, params[key])
        return self.settings.model_validate(values)

    @cached_property
    def cases(self) -> list[S]:
        """Each end and each choice of each distribution, with the others all first or all last."""
        ends = ({key: each.values[n] for key, each in self.space.items()} for n in (-1, 0))
        steps = [{key: value} for key, each in self.space.items() for value in each.values]
        cases = [self.settings]
        for params in (end | step for end in ends for step in steps):
            with suppress(ValidationError):
                cases.append(self.at(params))
        return list(dict.fromkeys(cases))

    def possible(self, key: str) -> tuple[Any, ...]:
        """A setting's one value, its choices, or the ends of its range."""
        section, name = key.split(".")
        fixed = getattr(getattr(self.settings, section), name)
        return self.space[key].values if key in self.space else (fixed,)

    def searches(self, *sections: str) -> bool:
        return any(key.partition(".")[0] in sections for key in self.space)

    def written_space(self) -> dict[str, Any]:
        return {key: {each.kind: list(each.values)} for key, each in self.space.items()}

    def flat(self) -> dict[str, Any]:
        """Every setting by dotted key, with distributions as they are written."""
        return flattened(self.settings.model_dump()) | {k: str(d) for k, d in self.space.items()}

    def at_default(self) -> set[str]:
        """The keys whose settings have their defaults."""
        written = flattened(self.settings.model_dump(exclude_defaults=True))
        return flattened(self.settings.model_dump()).keys() - written.keys() - self.space.keys()


def named(studies: Iterable[Study[Any]], key: str) -> list[Any]:
    """Every value that the setting may take in those of these studies that have its section."""
    having = (study for study in studies if hasattr(study.settings, key.partition(".")[0]))
    return list(dict.fromkeys(value for study in having for value in study.possible(key)))


def backbones_of(studies: Iterable[Study[Any]]) -> list[BackboneSettings]:
    return list(dict.fromkeys(case.methods()[0] for study in studies for case in study.cases))


def flattened(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in values.items():
        key = prefix + name
        flat |= flattened(value, f"{key}.") if isinstance(value, dict) else {key: value}
    return flat
