"""Checks what a study file says, and names exactly what is wrong with it."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel, ValidationError

from poseface.errors import InputError, suggest
from poseface.methods.settings import NONE
from poseface.settings import Settings, broken_rule
from posetune.study.poses.schema import PoseStudySettings
from posetune.study.schema import (
    SHARE_OF_VIEWS,
    AdaptStudySettings,
    CommonSettings,
    FrontalSettings,
    StudySettings,
)
from posetune.study.space import KINDS, Distribution, Params, parse_distribution
from posetune.study.study import Study, flattened
from posetune.study.yaml_text import set_key

_HOLDS_SETTINGS = re.compile(r"\w+\.(\w+_args|terms|terms\.[^.]+|terms\.[^.]+\.args)")
_AMONG_ARGUMENTS = re.compile(r"\w+\.(\w+_args|terms\.[^.]+\.args)\.")
"""There, a mapping that names no distribution is an argument like any other."""


def checked(written: dict[str, Any]) -> Study[Any]:
    kind = kind_of(written)
    if written.get(kind.SECOND.SECTION) == NONE:
        written[kind.SECOND.SECTION] = {"method": NONE}
    if (synthesis := written.get("synthesis", NONE) or {}) == NONE:
        written.pop("synthesis", None)
    elif isinstance(synthesis, dict):
        written["synthesis"] = {"share": SHARE_OF_VIEWS} | synthesis
    refuse_unknown_keys(written, kind, kind)
    sections = (name for name in kind.SEARCHABLE if isinstance(written.get(name), dict))
    space = dict(each for name in sections for each in _distributions(name, written[name]))
    for key, distribution in space.items():
        # The upper end, so that ranges that all start at a γ of 0 do not look like no loss at all.
        set_key(written, key, distribution.values[-1])
    settings = validate(written, kind)
    space = {key: _typed(key, space[key], settings) for key in sorted(space)}
    if isinstance(settings, FrontalSettings):
        start = tuple(_typed_point(own, space, settings) for own in settings.search.start)
        settings = settings.with_(search=settings.search.with_(start=start))
    return Study(settings, space)


def _typed_point(
    written: Params, space: dict[str, Distribution], settings: CommonSettings
) -> Params:
    """A key that this study does not search is left as it is: another variant may search it."""
    point = flattened(written)
    for key in point.keys() & space.keys():
        (point[key],) = _typed(key, Distribution("choice", (point[key],)), settings).values
        if point[key] not in space[key]:
            raise InputError(f"search.start has {key}={point[key]}, which is not in {space[key]}.")
    return point


def kind_of(written: dict[str, Any]) -> type[CommonSettings]:
    if "poses" in written:
        return PoseStudySettings
    return AdaptStudySettings if "adaptation" in written else StudySettings


def _distributions(section: str, written: dict[str, Any]) -> Iterator[tuple[str, Distribution]]:
    for name, value in written.items():
        if not isinstance(value, dict):
            continue
        key = f"{section}.{name}"
        is_argument = _AMONG_ARGUMENTS.match(key)
        if _HOLDS_SETTINGS.fullmatch(key) or (is_argument and not value.keys() & KINDS):
            yield from _distributions(key, value)
        else:
            yield key, parse_distribution(key, value)


def _section(model: type[BaseModel], name: str) -> type[BaseModel] | None:
    default = model.model_fields[name].default
    return type(default) if isinstance(default, BaseModel) else None


def _keys(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name in model.model_fields:
        yield prefix + name
        if section := _section(model, name):
            yield from _keys(section, f"{prefix}{name}.")


def refuse_unknown_keys(
    written: dict[str, Any], kind: type[BaseModel], model: type[BaseModel], prefix: str = ""
) -> None:
    for name, value in written.items():
        if name not in model.model_fields:
            elsewhere = [key for key in _keys(kind) if f".{key}".endswith(f".{name}")]
            hint = suggest(str(name), model.model_fields, prefix)
            hint = f"Did you mean {' or '.join(elsewhere)}?" if elsewhere else hint
            raise InputError(f"Unknown key {prefix}{name}. {_quotes(name) or hint}")
        if section := _section(model, name):
            # A heading with everything under it commented out is an empty section.
            written[name] = value = value or {}
            if isinstance(value, dict):
                refuse_unknown_keys(value, kind, section, f"{prefix}{name}.")


def _quotes(name: object) -> str:
    """YAML reads `{gallery: -45, 0, 45}` as three keys."""
    return "Within braces, a pose set needs quotes." if re.match(r"[+-]?\d", str(name)) else ""


def validate[Model: Settings](written: dict[str, Any], kind: type[Model]) -> Model:
    try:
        return kind.model_validate(written)
    except ValidationError as error:
        problem, *others = error.errors()
    key, rule = _key_of(problem["loc"], kind), broken_rule(problem)
    for other in others:
        if other["type"] == "literal_error" and _key_of(other["loc"], kind) == key:
            rule += f" or {other['ctx']['expected']}"
    if problem["type"] == "extra_forbidden":
        raise InputError(f"Unknown key {key}. {_quotes(problem['loc'][-1])}".strip())
    if problem["type"] == "missing":
        raise InputError(f"The study must say {key}, in its file or as {key}=VALUE.")
    if problem["type"] == "model_type":
        raise InputError(f"{key} is a section of settings, not a value like {problem['input']!r}.")
    if problem["type"] == "value_error" and isinstance(problem["input"], dict):
        raise InputError(f"{key} {rule}.".strip())
    if isinstance(problem["input"], dict) and issubclass(kind, CommonSettings):
        searchable = ", ".join(kind.SEARCHABLE)
        raise InputError(f"{key} {rule}. Only {searchable} settings can be searched.")
    raise InputError(f"{key} {rule}, not {problem['input']!r}.")


def _key_of(location: Sequence[int | str], kind: type[BaseModel]) -> str:
    """The setting at fault, without the member of a union that pydantic adds to its location."""
    if location[:1] == ("tables",) or location[1:2] == ("terms",):
        return ".".join(map(str, location)).removesuffix(".[key]")
    known = set(_keys(kind))
    keys = (".".join(map(str, location[:end])) for end in range(len(location), 0, -1))
    return next((key for key in keys if key in known), "")


def _typed(key: str, distribution: Distribution, settings: CommonSettings) -> Distribution:
    """The distribution in its setting's type, once every end and choice has proved allowed."""
    values = []
    for value in distribution.values:
        set_key(written := settings.model_dump(), key, value)
        values.append(flattened(validate(written, type(settings)).model_dump())[key])
    if distribution.kind == "choice":
        return Distribution("choice", tuple(dict.fromkeys(values)))
    if isinstance(values[0], bool):
        raise InputError(f"{key} is true or false: search it with {{choice: [true, false]}}.")
    if distribution.is_continuous and isinstance(values[0], int):
        raise InputError(f"{key} is a whole number: search it with int or logint.")
    return distribution
