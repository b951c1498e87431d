"""The JSON Schema of study files, for editors.

Rules that span settings or need the data are left to `plan`. No key is required, since an override
may give it.
"""

from copy import deepcopy
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from poseface.methods.settings import NONE
from poseface.settings import Settings
from poseface.training.settings import TermSettings
from posetune.study.ablation.schema import AblationSettings
from posetune.study.poses.schema import PoseStudySettings
from posetune.study.schema import AdaptStudySettings, CommonSettings, StudySettings
from posetune.study.space import KINDS

Schema = dict[str, Any]
Kind = type[CommonSettings]
_KINDS: tuple[Kind, ...] = (StudySettings, AdaptStudySettings, PoseStudySettings)
_TERM = TermSettings.__name__
_NOTES = ("description", "default")


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def study_schema() -> Schema:
    models: tuple[type[Settings], ...] = (*_KINDS, AblationSettings)
    _, whole = models_json_schema([(m, "validation") for m in models], schema_generator=_Untitled)
    defined = whole["$defs"]
    for model in defined.values():
        model.pop("required", None)
        # A heading with everything under it commented out is an empty section.
        model["type"] = ["object", "null"]
    for section in {_TERM, *(_section(kind, name) for kind in _KINDS for name in kind.SEARCHABLE)}:
        _make_searchable(defined[section]["properties"])
    defined["Argument"], ablation = _argument(), defined.pop(AblationSettings.__name__)
    for kind in _KINDS:
        sections = defined[kind.__name__]["properties"]
        for name in sections.keys() & {kind.SECOND.SECTION, "synthesis"}:
            sections[name]["anyOf"] = [{"$ref": sections[name].pop("$ref")}, {"const": NONE}]
        _add_ablation(kind, deepcopy(ablation), defined)
    return whole | {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A posetune study",
        "type": "object",
        "if": {"required": ["poses"]},
        "then": _ref("PoseStudySettings"),
        "else": {
            "if": {"required": ["adaptation"]},
            "then": _ref("AdaptStudySettings"),
            "else": _ref("StudySettings"),
        },
    }


def _ref(*path: str) -> Schema:
    return {"$ref": "/".join(["#/$defs", *path])}


def _section(kind: Kind, name: str) -> str:
    return type(kind.model_fields[name].default).__name__


def _only(properties: Schema, **more: Any) -> Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False} | more


def _or_distribution(setting: Schema) -> Schema:
    value = {key: rule for key, rule in setting.items() if key not in _NOTES}
    kinds = {"choice": {"type": "array", "items": value, "minItems": 1}}
    number = value.get("anyOf", [value])[0]
    for kind in KINDS:
        end: Schema = {"type": "integer"} if kind.endswith("int") else {"type": "number"}
        if kind != "choice" and number.get("type") in ("number", end["type"]):
            end |= {"exclusiveMinimum": 0} if kind.startswith("log") else {}
            kinds[kind] = {"type": "array", "items": number | end, "minItems": 2, "maxItems": 2}
    distribution = _only(kinds, minProperties=1, maxProperties=1)
    return {key: setting[key] for key in _NOTES if key in setting} | {
        "anyOf": [value, distribution]
    }


def _argument() -> Schema:
    """Any value. A mapping that names a distribution must be one."""
    distribution = _or_distribution({"type": "number"})["anyOf"][1]
    distribution["properties"]["choice"]["items"] = {"not": {"type": ["object", "array"]}}
    return {
        "if": {"type": "object", "anyOf": [{"required": [kind]} for kind in KINDS]},
        "then": distribution,
        "else": {"additionalProperties": _ref("Argument")},
    }


def _make_searchable(settings: Schema) -> None:
    for name, setting in settings.items():
        if name.endswith("args"):
            setting["additionalProperties"] = _ref("Argument")
        elif name == "terms":
            setting["additionalProperties"] = False
        else:
            settings[name] = _or_distribution(setting)


def _overrides(kind: Kind, defined: Schema) -> tuple[Schema, Schema]:
    """The rule of each key that a variant may write: by the key, and by a pattern of keys."""
    keys, patterns = {}, {}
    for name in kind.SEARCHABLE:
        section = _section(kind, name)
        keys[name] = _ref(kind.__name__, "properties", name)
        for setting in defined[section]["properties"]:
            keys[f"{name}.{setting}"] = _ref(section, "properties", setting)
            if setting.endswith("args"):
                patterns[rf"^{name}\.{setting}\."] = _ref("Argument")
        if "terms" in defined[section]["properties"]:
            term = rf"^{name}\.terms\.\w+"
            patterns |= {f"{term}$": _ref(_TERM), rf"{term}\.args\.": _ref("Argument")}
            for setting in defined[_TERM]["properties"]:
                patterns[rf"{term}\.{setting}$"] = _ref(_TERM, "properties", setting)
    return keys, patterns


def _add_ablation(kind: Kind, ablation: Schema, defined: Schema) -> None:
    def listed(rules: Schema) -> Schema:
        return {key: {"type": "array", "items": rule} for key, rule in rules.items()}

    keys, patterns = _overrides(kind, defined)
    name, designs = kind.__name__.removesuffix("Settings"), ablation["properties"]
    defined[f"{name}Overrides"] = _only(keys, patternProperties=patterns, type=["object", "null"])
    for design in ("variants", "leave_out"):
        designs[design]["additionalProperties"] = _ref(f"{name}Overrides")
    designs["factors"] |= _only(listed(keys), patternProperties=listed(patterns))
    defined[f"{name}Ablation"] = ablation
    defined[kind.__name__]["properties"]["ablation"] = _ref(f"{name}Ablation")
