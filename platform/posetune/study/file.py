"""Reads a study file and its overrides, and says exactly what is wrong with them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from importlib.resources.abc import Traversable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from poseface.errors import InputError, suggest
from posetune.study.schema import SEARCHABLE, Study, StudySettings
from posetune.study.space import Distribution, parse_distribution

_SHIPPED = "posetune_studies"


def load_study(study: str, overrides: Iterable[str] = ()) -> Study:
    """`study` is a path or a shipped study's name. Each override is `KEY=VALUE`."""
    file = _find(study)
    written = _parse(file.read_bytes(), study)
    if not isinstance(written, dict):
        raise InputError(f"{study} is not a study: it must hold settings, such as `data: faces`.")
    written.setdefault("name", re.sub(r"[^\w.-]", "-", Path(file.name).stem))
    for override in overrides:
        _apply(override, written)
    _refuse_unknown_keys(written, StudySettings)

    space = {
        f"{section}.{name}": parse_distribution(f"{section}.{name}", value)
        for section in SEARCHABLE
        if isinstance(written.get(section), dict)
        for name, value in written[section].items()
        if isinstance(value, dict)
    }
    for key, distribution in space.items():
        # The upper end, so that ranges that all start at a γ of 0 do not look like no loss at all.
        _set(written, key, distribution.values[-1])
    settings = _validate(written)
    return Study(settings, {key: _typed(key, space[key], settings) for key in sorted(space)})


def _find(study: str) -> Traversable:
    if (path := Path(study).expanduser()).is_file():
        return path
    # A job that only puts the source on PYTHONPATH has no shipped studies.
    folder = files(_SHIPPED).iterdir() if find_spec(_SHIPPED) else ()
    shipped = {
        file.name.removesuffix(".yaml"): file for file in folder if file.name.endswith(".yaml")
    }
    if (name := study.removesuffix(".yaml")) in shipped:
        return shipped[name]
    hint = f" {suggest(name, shipped)}" if shipped else ""
    raise InputError(f"There is no study file {study}, nor a shipped study of that name.{hint}")


def _parse(text: bytes | str, where: str) -> Any:
    """Scalars stay text until a setting's type reads them: `007` is a name, `1e-4` a number."""
    try:
        return YAML(typ="base").load(text)
    except YAMLError as error:
        # The library follows its diagnosis with advice on switching its checks off.
        problem = str(error).partition("To suppress")[0].strip()
        raise InputError(f"{where} is not valid YAML: {problem}") from None


def _apply(override: str, written: dict[str, Any]) -> None:
    key, equals, text = (part.strip() for part in override.partition("="))
    if not (key and equals):
        raise InputError(
            f"{override} is not an override. Write KEY=VALUE, such as search.trials=8."
        )
    _set(written, key, _parse(text, override) if text.startswith(("[", "{")) else text)


def _set(values: dict[str, Any], key: str, value: Any) -> None:
    *sections, name = key.split(".")
    for section in sections:
        if not isinstance(values.get(section), dict):
            values[section] = {}
        values = values[section]
    values[name] = value


def _section(model: type[BaseModel], name: str) -> type[BaseModel] | None:
    default = model.model_fields[name].default
    return type(default) if isinstance(default, BaseModel) else None


def _keys(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name in model.model_fields:
        yield prefix + name
        if section := _section(model, name):
            yield from _keys(section, f"{prefix}{name}.")


def _refuse_unknown_keys(written: dict[str, Any], model: type[BaseModel], prefix: str = "") -> None:
    for name, value in written.items():
        if name not in model.model_fields:
            elsewhere = [key for key in _keys(StudySettings) if f".{key}".endswith(f".{name}")]
            hint = suggest(str(name), model.model_fields, prefix)
            hint = f"Did you mean {' or '.join(elsewhere)}?" if elsewhere else hint
            raise InputError(f"Unknown key {prefix}{name}. {hint}")
        if section := _section(model, name):
            # A heading with everything under it commented out is an empty section.
            written[name] = value = value or {}
            if isinstance(value, dict):
                _refuse_unknown_keys(value, section, f"{prefix}{name}.")


def _validate(written: dict[str, Any]) -> StudySettings:
    try:
        return StudySettings.model_validate(written)
    except ValidationError as error:
        problem = error.errors()[0]
    key = _key_of(problem["loc"])
    if problem["type"] == "missing":
        raise InputError(f"The study must say {key}, in its file or as {key}=VALUE.")
    if problem["type"] == "model_type":
        raise InputError(f"{key} is a section of settings, not a value like {problem['input']!r}.")
    rule = (
        problem["msg"].removeprefix("Value error, ").removeprefix("Input ").partition(", unable")[0]
    )
    if problem["type"] == "value_error" and isinstance(problem["input"], dict):
        raise InputError(f"{key} {rule}.")
    if isinstance(problem["input"], dict):
        raise InputError(f"{key} {rule}. Only {' and '.join(SEARCHABLE)} settings can be searched.")
    raise InputError(f"{key} {rule}, not {problem['input']!r}.")


def _key_of(location: Sequence[int | str]) -> str:
    """The setting at fault, without the member of a union that pydantic adds to its location."""
    known = set(_keys(StudySettings))
    keys = (".".join(map(str, location[:end])) for end in range(len(location), 0, -1))
    return next(key for key in keys if key in known)


def _typed(key: str, distribution: Distribution, settings: StudySettings) -> Distribution:
    """The distribution in its setting's type, once every end and choice has proved allowed."""
    section, name = key.split(".")
    values = []
    for value in distribution.values:
        _set(written := settings.model_dump(), key, value)
        values.append(getattr(getattr(_validate(written), section), name))
    if distribution.kind == "choice":
        return Distribution("choice", tuple(dict.fromkeys(values)))
    if isinstance(values[0], bool):
        raise InputError(f"{key} is true or false: search it with {{choice: [true, false]}}.")
    if distribution.is_continuous and isinstance(values[0], int):
        raise InputError(f"{key} is a whole number: search it with int or logint.")
    return distribution
