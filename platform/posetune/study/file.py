"""Reads a study file and its overrides."""

import re
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from functools import reduce
from importlib.resources.abc import Traversable
from operator import getitem
from pathlib import Path
from typing import Any

from poseface.errors import InputError, suggest
from posetune.study.ablation.variants import read_ablation
from posetune.study.checking import checked
from posetune.study.pipeline import idle_settings, why_idle
from posetune.study.shipped import shipped_studies
from posetune.study.study import Study
from posetune.study.yaml_text import MOST_BYTES, nested, parse, set_key


def load_study(study: str, overrides: Iterable[str] = ()) -> Study[Any]:
    """`study` is a path or a shipped study's name. Each override is `KEY=VALUE`."""
    arguments = (study, *overrides)
    with _find(study).open("rb") as file:
        text = file.read(MOST_BYTES + 1)
    return replace(read_study(text, study, arguments[1:]), arguments=arguments)


def read_study(text: bytes | str, file: str, overrides: Iterable[str] = ()) -> Study[Any]:
    written = parse(text, file)
    if not isinstance(written, dict):
        raise InputError(f"{file} is not a study: it must hold settings, such as `data: faces`.")
    written = nested(written, file)
    written.setdefault("name", re.sub(r"[^\w.-]", "-", Path(file).stem))
    given = {_apply(override, written) for override in overrides}
    if any(key.endswith(".method") for key in given) and "ablation" not in written:
        _drop_other_methods(written, given)
    whole = deepcopy(written)
    study = read_ablation(written) if "ablation" in written else checked(written)
    return replace(study, written=whole)


def _find(study: str) -> Traversable:
    if (path := Path(study).expanduser()).is_file():
        return path
    if (name := study.removesuffix(".yaml")) in (shipped := shipped_studies()):
        return shipped[name]
    hint = f" {suggest(name, shipped)}" if shipped else ""
    raise InputError(f"There is no study file {study}, nor a shipped study of that name.{hint}")


def _drop_other_methods(written: dict[str, Any], given: set[str]) -> None:
    """An override that picks a method leaves out what the file searches for any other."""
    study = checked(deepcopy(written))
    for key in study.space.keys() - given:
        if all(why_idle(key, idle_settings(case)) for case in study.cases):
            *sections, name = key.split(".")
            del reduce(getitem, sections, written)[name]


def _apply(override: str, written: dict[str, Any]) -> str:
    """Gives its key."""
    key, equals, text = (part.strip() for part in override.partition("="))
    if not (key and equals):
        raise InputError(
            f"{override} is not an override. Write KEY=VALUE, such as search.trials=8."
        )
    set_key(written, key, parse(text, override) if text.startswith(("[", "{")) else text)
    return key
