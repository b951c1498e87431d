"""The commands that help to write a study."""

import os
from contextlib import suppress
from pathlib import PurePath
from typing import Any, Literal

from poseface.errors import InputError
from posetune.api.locations import Place, lasting

Kind = Literal["search", "adapt", "ablation", "poses"]


def init(
    faces: Place,
    out: Place | None = None,
    *,
    kind: Kind | None = None,
    recogniser: Place | None = None,
) -> str:
    """Write a commented study file for a face table, and return its path. It overwrites nothing.

    faces: The face table that the study will use.
    out: The YAML file to create. A JSON Schema is written beside it. Default: TABLE-KIND.yaml.
    kind: The kind of study to write. Default: adapt if --recogniser is given, and otherwise search.
    recogniser: A pretrained model to start from, as an .onnx file or an iResNet's .pth file.
    """
    from posetune.study.starter import SCHEMA_FILE, draft_study

    kind = kind or ("adapt" if recogniser else "search")
    out = os.fspath(out or f"{PurePath(os.path.realpath(faces)).name}-{kind}.yaml")
    if not (file := lasting(out)).is_local:
        raise InputError(f"A study file is read from the disk, so it cannot be {out}.")
    if file.exists():
        raise InputError(f"{out} exists. Give another name, or delete it first.")
    text = draft_study(os.fspath(faces), out, kind, os.fspath(recogniser) if recogniser else None)
    file.write_bytes(text.encode(), exclusive=True)
    with suppress(FileExistsError):
        (file.parent / SCHEMA_FILE).write_json(schema(), exclusive=True)
    return out


def schema() -> dict[str, Any]:
    """Return the JSON Schema of study files."""
    from posetune.study.json_schema import study_schema

    return study_schema()
