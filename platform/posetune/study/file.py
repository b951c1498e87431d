"""Reads a study file and its overrides."""

import re
from collections.abc import Iterable
from dataclasses import replace
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from poseface.errors import InputError, suggest
from posetune.study.ablation.schema import Ablation
from posetune.study.ablation.variants import read_ablation
from posetune.study.checking import checked, plain_study, set_key
from posetune.study.poses.schema import PoseStudy, PoseStudySettings
from posetune.study.schema import Study
from posetune.study.shipped import shipped_studies

AnyStudy = Study | PoseStudy | Ablation


def load_study(study: str, overrides: Iterable[str] = ()) -> AnyStudy:
    """`study` is a path or a shipped study's name. Each override is `KEY=VALUE`."""
    arguments = (study, *overrides)
    return replace(read_study(_find(study).read_bytes(), study, arguments[1:]), arguments=arguments)


def read_study(text: bytes | str, file: str, overrides: Iterable[str] = ()) -> AnyStudy:
    written = _parse(text, file)
    if not isinstance(written, dict):
        raise InputError(f"{file} is not a study: it must hold settings, such as `data: faces`.")
    written.setdefault("name", re.sub(r"[^\w.-]", "-", Path(file).stem))
    for override in overrides:
        _apply(override, written)
    if "poses" in written:
        return PoseStudy(*checked(written, PoseStudySettings))
    if "ablation" in written:
        return read_ablation(written)
    return plain_study(written)


def _find(study: str) -> Traversable:
    if (path := Path(study).expanduser()).is_file():
        return path
    if (name := study.removesuffix(".yaml")) in (shipped := shipped_studies()):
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
    set_key(written, key, _parse(text, override) if text.startswith(("[", "{")) else text)
