"""All that gives a trial its meaning. A study continues only while this stays the same."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from posetune.study.arm import Arm
from posetune.study.data import Source
from posetune.study.pipeline import why_idle
from posetune.study.reach import Code
from posetune.study.stage import short_hash
from posetune.study.study import Study

Definition = dict[str, Any]
"""The settings that decide a trial, by dotted key, and the entries below."""

DATA, SPLIT = "data", "people in each split"
CODE = "training code"
"""A hash for each file of code or of pretrained weights, and a version for each library."""
_OPTIONAL = "optional"
"""The keys that another definition may lack: those that are idle, or have their defaults."""
_MOST_FILES_NAMED = 10


def define(
    study: Study[Any], arms: Sequence[Arm[Any]], sources: Sequence[Source], code: Code
) -> Definition:
    common, graph = arms[0], arms[0].graph
    deciding = (*common.DECIDE_A_TRIAL, *(f"{s}." for s in study.settings.SEARCHABLE))
    settings = {
        key: graph.pins.shown(value) if isinstance(value, str | tuple | list) else value
        for key, value in study.flat().items()
        if key.startswith((*deciding, "ablation.variant."))
        and not key.startswith(common.FREE_TO_CHANGE)
    }
    idle = {key for key in settings if all(why_idle(key, arm.idle) for arm in arms)}
    weights = {
        f"the weights of {model}": file and graph.pins.files[file][1][:16]
        for model, file in graph.pins.published.items()
    }
    return {key: value for key, value in settings.items() if key not in idle} | {
        DATA: "; ".join(
            f"{source.faces} faces of {source.people} people, hash {source.digest[:16]}"
            for source in sources
        ),
        SPLIT: short_hash([graph.split, graph.barred]),
        CODE: code.files | weights,
        _OPTIONAL: sorted(idle | (study.at_default() & settings.keys())),
    }


def changes(was: Definition, now: Definition) -> dict[str, str]:
    """Each key that differs, with how."""
    optional = {_OPTIONAL, *was.get(_OPTIONAL, ()), *now.get(_OPTIONAL, ())}
    found = {
        key: f"was {was.get(key, 'absent')}, is now {now.get(key, 'absent')}"
        for key in sorted(differing(was, now, optional) - {CODE, _OPTIONAL})
    }
    if not isinstance(before := was.get(CODE, {}), dict):
        return found | ({CODE: "was that of an earlier release"} if before != now.get(CODE) else {})
    # Weights that are not yet fetched have no hash. Another setting may bring other files in.
    after = now.get(CODE, {})
    names = before.keys() & after.keys() if found else before.keys() | after.keys()
    files = sorted(name for name in names if after.get(name, "") not in (None, before.get(name)))
    more = f" and {len(files) - _MOST_FILES_NAMED} more" * (len(files) > _MOST_FILES_NAMED)
    return found | (
        {CODE: f"changed in {', '.join(files[:_MOST_FILES_NAMED])}{more}"} if files else {}
    )


def differing(
    was: Mapping[str, Any], now: Mapping[str, Any], optional: Collection[str]
) -> set[str]:
    def plain(key: str, value: Any) -> Any:
        is_a_list = key.startswith("ablation.variant.")  # Of changes, in no particular order.
        return sorted(re.split("[:,] ", value)) if is_a_list else json.loads(json.dumps(value))

    shared = {
        key for key in was.keys() & now.keys() if plain(key, was[key]) != plain(key, now[key])
    }
    return shared | {key for key in was.keys() ^ now.keys() if key not in optional}


def as_params(definition: Definition) -> dict[str, Any]:
    """With one short value for each key."""
    shown = {key: value for key, value in definition.items() if key != _OPTIONAL}
    code = shown.get(CODE)
    return shown | ({CODE: short_hash(sorted(code.items()))} if isinstance(code, dict) else {})
