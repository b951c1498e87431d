"""Reads a study file and its overrides, and says exactly what is wrong with them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from importlib.resources import files
from importlib.resources.abc import Traversable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from poseface.errors import InputError, suggest
from poseface.settings import Settings, broken_rule
from posetune.study.ablation.schema import Ablation, AblationSettings
from posetune.study.poses.schema import PoseStudy, PoseStudySettings
from posetune.study.schema import CommonSettings, Study, StudySettings
from posetune.study.space import Distribution, parse_distribution

S = TypeVar("S", bound=CommonSettings)
Model = TypeVar("Model", bound=Settings)

_SHIPPED = "posetune_studies"
_SHARE_OF_VIEWS = 0.5
_LEFT_OUT = {"reconstruction": {"epochs": 0}, "synthesis": {"share": 0}}


def load_study(study: str, overrides: Iterable[str] = ()) -> Study | PoseStudy | Ablation:
    """`study` is a path or a shipped study's name. Each override is `KEY=VALUE`."""
    file = _find(study)
    written = _parse(file.read_bytes(), study)
    if not isinstance(written, dict):
        raise InputError(f"{study} is not a study: it must hold settings, such as `data: faces`.")
    written.setdefault("name", re.sub(r"[^\w.-]", "-", Path(file.name).stem))
    for override in overrides:
        _apply(override, written)
    if "poses" in written:
        return PoseStudy(*_checked(written, PoseStudySettings))
    if "ablation" in written:
        return _ablation(written)
    return _study(written)


def _study(written: dict[str, Any]) -> Study:
    if "synthesis" in written and isinstance(own := written["synthesis"] or {}, dict):
        written["synthesis"] = {"share": _SHARE_OF_VIEWS} | own
    return Study(*_checked(written, StudySettings))


def _ablation(written: dict[str, Any]) -> Ablation:
    section = {"ablation": written.pop("ablation")}
    _refuse_unknown_keys(section, _AblationFile, _AblationFile)
    settings = _validate(section, _AblationFile).ablation
    variants = {}
    for name, overrides in settings.design().items():
        try:
            variants[name] = _study(_varied(deepcopy(written), overrides))
        except InputError as error:
            raise InputError(f"In the variant {name}: {error}") from None
    if (baseline := settings.baseline or next(iter(variants))) not in variants:
        raise InputError(f"ablation.baseline names no variant. {suggest(baseline, variants)}")
    base = _study(written)
    return Ablation(base.settings, base.space, variants, settings.seeds, baseline)


class _AblationFile(Settings):
    ablation: AblationSettings = AblationSettings.model_construct()


def _varied(written: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """A section that a variant writes adds to the study's. `none` leaves its stage out."""
    for key, value in overrides.items():
        if (section := key.partition(".")[0]) not in StudySettings.SEARCHABLE:
            raise InputError(
                f"{key} cannot be changed. Variants share their data, seeds, protocol and budget, "
                f"and differ only in {', '.join(StudySettings.SEARCHABLE)}."
            )
        if key == section and value == "none" and section in _LEFT_OUT:
            # Views that are the only probes must stay as the study makes them.
            kept = written.get(key) or {} if key == "synthesis" else {}
            written[key] = {k: v for k, v in kept.items() if not isinstance(v, dict)}
            written[key] |= _LEFT_OUT[key]
            continue
        changes = value if key == section and isinstance(value, dict) else None
        for name, each in ({key: value} if changes is None else changes).items():
            _set(written, name if changes is None else f"{key}.{name}", deepcopy(each))
    return written


def _checked(written: dict[str, Any], kind: type[S]) -> tuple[S, dict[str, Distribution]]:
    _refuse_unknown_keys(written, kind, kind)
    space = {
        f"{section}.{name}": parse_distribution(f"{section}.{name}", value)
        for section in kind.SEARCHABLE
        if isinstance(written.get(section), dict)
        for name, value in written[section].items()
        if isinstance(value, dict)
    }
    for key, distribution in space.items():
        # The upper end, so that ranges that all start at a γ of 0 do not look like no loss at all.
        _set(written, key, distribution.values[-1])
    settings = _validate(written, kind)
    return settings, {key: _typed(key, space[key], settings) for key in sorted(space)}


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


def _refuse_unknown_keys(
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
                _refuse_unknown_keys(value, kind, section, f"{prefix}{name}.")


def _quotes(name: object) -> str:
    """YAML reads `{gallery: -45, 0, 45}` as three keys."""
    return "Within braces, a pose set needs quotes." if re.match(r"[+-]?\d", str(name)) else ""


def _validate(written: dict[str, Any], kind: type[Model]) -> Model:
    try:
        return kind.model_validate(written)
    except ValidationError as error:
        problem = error.errors()[0]
    key, rule = _key_of(problem["loc"], kind), broken_rule(problem)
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
    if location[:1] == ("tables",):
        return ".".join(map(str, location))
    known = set(_keys(kind))
    keys = (".".join(map(str, location[:end])) for end in range(len(location), 0, -1))
    return next((key for key in keys if key in known), "")


def _typed(key: str, distribution: Distribution, settings: CommonSettings) -> Distribution:
    """The distribution in its setting's type, once every end and choice has proved allowed."""
    section, name = key.split(".")
    values = []
    for value in distribution.values:
        _set(written := settings.model_dump(), key, value)
        values.append(getattr(getattr(_validate(written, type(settings)), section), name))
    if distribution.kind == "choice":
        return Distribution("choice", tuple(dict.fromkeys(values)))
    if isinstance(values[0], bool):
        raise InputError(f"{key} is true or false: search it with {{choice: [true, false]}}.")
    if distribution.is_continuous and isinstance(values[0], int):
        raise InputError(f"{key} is a whole number: search it with int or logint.")
    return distribution
