"""A stage: one call of a `poseface.stages` function, named by all that decides its output."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property
from typing import Any

from poseface.settings import Settings
from posetune.study.reach import Code, code_of


@dataclass(frozen=True)
class ByContent:
    """An argument that points at a file. Its key is what the file holds, not where it is."""

    value: Any
    content: Any


@dataclass(frozen=True, eq=False)
class Stage:
    kind: str
    title: str
    function: str
    """As `module:name`. It is named, not imported, so that planning does not load torch."""
    arguments: Mapping[str, Any]
    """The function's keyword arguments. A stage among them stands for its output's folder."""
    epochs: int = 0

    @cached_property
    def roots(self) -> frozenset[str]:
        """Where its code starts: its function, its arguments' classes, and what those name."""
        return frozenset([self.function, *_named_by(dict(self.arguments))])

    @cached_property
    def code(self) -> Code:
        return code_of(self.roots)

    @cached_property
    def key(self) -> str:
        text = json.dumps([self.code.digest, self.arguments], default=self._plain, sort_keys=True)
        return f"{self.kind}-{hashlib.sha256(text.encode()).hexdigest()[:24]}"

    @cached_property
    def inputs(self) -> list[Stage]:
        found: list[Stage | ByContent] = []
        resolve(self.arguments, found.append)
        return [each for each in found if isinstance(each, Stage)]

    @property
    def settings(self) -> dict[str, Any]:
        """What a record of it shows."""
        given = (self.argument(name) for name in ("backbone", "trainees", "settings"))
        return {k: v for each in given if each for k, v in each.model_dump().items()}

    def argument(self, name: str) -> Any:
        given = self.arguments.get(name)
        return given.value if isinstance(given, ByContent) else given

    def _plain(self, argument: object) -> Any:
        match argument:
            case Stage():
                return argument.key
            case ByContent():
                return argument.content
            case Settings():
                # A new setting that this code never mentions leaves the key as it was.
                declared, read = type(argument).model_fields, self.code.names
                return {
                    name: value
                    for name, value in argument
                    if name in read
                    or value != declared[name].get_default(call_default_factory=True)
                }
        return [type(argument).__name__, _fields(argument)]


def resolve(argument: Any, locate: Callable[[Stage | ByContent], Any]) -> Any:
    """The argument as its function takes it, given a way to find the files that it stands for."""
    if isinstance(argument, Stage | ByContent):
        return locate(argument)
    if type(argument) in (list, tuple):
        return type(argument)(resolve(item, locate) for item in argument)
    if isinstance(argument, dict):
        return {name: resolve(item, locate) for name, item in argument.items()}
    if is_dataclass(argument) and not isinstance(argument, type):
        return replace(argument, **resolve(_fields(argument), locate))
    return argument


def with_inputs(stages: Iterable[Stage]) -> list[Stage]:
    """These stages and all that they need, each once, and each after its inputs."""
    found: dict[str, Stage] = {}

    def add(stage: Stage) -> None:
        if stage.key not in found:
            for each in stage.inputs:
                add(each)
            found[stage.key] = stage

    for stage in stages:
        add(stage)
    return list(found.values())


def short_hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _fields(argument: Any) -> dict[str, Any]:
    return {each.name: getattr(argument, each.name) for each in fields(argument)}


def _named_by(argument: Any) -> Iterator[str]:
    if isinstance(argument, ByContent):
        argument = argument.value if isinstance(argument.value, Settings) else None
    if isinstance(argument, Settings):
        yield from argument.named_code()
        inner: Any = dict(argument)
    elif is_dataclass(argument) and not isinstance(argument, Stage):
        inner = _fields(argument)
    else:
        inner = argument
    if inner is not argument:
        yield f"{type(argument).__module__}:{type(argument).__name__}"
    if isinstance(inner, dict | list | tuple):
        for each in inner.values() if isinstance(inner, dict) else inner:
            yield from () if isinstance(each, str) else _named_by(each)
