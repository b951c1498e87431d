"""Reads the YAML of a study file or an override into plain, unshared values."""

from collections.abc import Iterator
from io import StringIO
from itertools import count
from typing import Any, ClassVar

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import CollectionEndEvent, CollectionStartEvent
from ruamel.yaml.resolver import VersionedResolver

from poseface.errors import InputError

MOST_BYTES = 200_000
_MOST_LEVELS = 16
_MOST_VALUES = 50_000
_HOLD_USERS_KEYS = ("ablation.variants", "ablation.leave_out", "ablation.factors", "poses.costs")


def parse(text: bytes | str, where: str) -> Any:
    """Scalars stay text until a setting's type reads them: `007` is a name, `1e-4` a number.

    An alias becomes a copy, so that a change to one section never reaches another.
    """
    if len(text) > MOST_BYTES:
        raise InputError(f"{where[:200]} is over the limit of {MOST_BYTES:,} bytes.")
    try:
        depth = 0
        for event in YAML(typ="base").parse(text):
            depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
            _require_shallow(depth, where)
        return _copied(YAML(typ="base").load(text), where, 0, count())
    except YAMLError as error:
        # The library follows its diagnosis with advice on switching its checks off.
        problem = str(error).partition("To suppress")[0].strip()
        raise InputError(f"{where} is not valid YAML: {problem}") from None


def as_text(written: Any) -> str:
    """What `parse` reads back as the same."""
    writer = YAML(typ="safe", pure=True)
    writer.Resolver, writer.default_flow_style, writer.width = _TextResolver, None, 100
    writer.representer.sort_base_mapping_type_on_output = False
    writer.dump(written, text := StringIO())
    return text.getvalue()


class _TextResolver(VersionedResolver):
    """Every scalar is text, so a number needs no quotes."""

    versioned_resolver: ClassVar[dict[Any, Any]] = {}


def nested(written: dict[str, Any], where: str) -> dict[str, Any]:
    """With each dotted key, such as `search.trials`, moved into its section."""
    settings: dict[str, Any] = {}
    seen: set[str] = set()
    for key, value in _settings(written, ""):
        if key in seen:
            raise InputError(f"{where} gives {key} twice.")
        seen.add(key)
        if value or not any(other.startswith(f"{key}.") for other in seen):
            set_key(settings, key, value)
    return settings


def set_key(values: dict[str, Any], key: str, value: Any) -> None:
    *sections, name = key.split(".", 2 if key.startswith(_HOLD_USERS_KEYS[2:]) else _MOST_LEVELS)
    for section in sections:
        if not isinstance(values.get(section), dict):
            values[section] = {}
        values = values[section]
    values[name] = value


def _settings(written: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in written.items():
        key = f"{prefix}{name}"
        is_section = isinstance(value, dict) and value and not key.startswith(_HOLD_USERS_KEYS)
        yield from _settings(value, f"{key}.") if is_section else [(key, value)]


def _copied(value: Any, where: str, depth: int, values: Iterator[int]) -> Any:
    _require_shallow(depth, where)
    if next(values) > _MOST_VALUES:
        raise InputError(
            f"{where} has over the limit of {_MOST_VALUES:,} values, with its aliases."
        )
    if isinstance(value, list):
        return [_copied(each, where, depth + 1, values) for each in value]
    if not isinstance(value, dict):
        return value
    own = {key: _copied(each, where, depth + 1, values) for key, each in value.items()}
    merged = own.pop("<<", [])
    for other in merged if isinstance(merged, list) else [merged]:
        if not isinstance(other, dict):
            raise InputError(f"{where}: << must name a section, as in `<<: *common`.")
        own = other | own
    return own


def _require_shallow(depth: int, where: str) -> None:
    if depth > _MOST_LEVELS:
        raise InputError(f"{where[:200]} is nested over the limit of {_MOST_LEVELS} levels deep.")
