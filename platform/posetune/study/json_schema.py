"""The JSON Schema of study files, for editors.

Rules that span settings or need the data are left to `plan`. No key is required, since an override
may give it.
"""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from posetune.study.ablation.schema import AblationSettings
from posetune.study.poses.schema import PoseStudySettings
from posetune.study.schema import StudySettings
from posetune.study.space import KINDS

Schema = dict[str, Any]
_NOTES = ("description", "default")


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def study_schema() -> Schema:
    models = (StudySettings, PoseStudySettings, AblationSettings)
    _, whole = models_json_schema([(m, "validation") for m in models], schema_generator=_Untitled)
    defined = whole["$defs"]
    for model in defined.values():
        model.pop("required", None)
        # A heading with everything under it commented out is an empty section.
        model["type"] = ["object", "null"]
    searchable = {
        _section(kind, name)
        for kind in (StudySettings, PoseStudySettings)
        for name in kind.SEARCHABLE
    }
    for section in searchable:
        settings = defined[section]["properties"]
        settings.update({name: _or_distribution(setting) for name, setting in settings.items()})
    _add_ablation(defined)
    return whole | {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A posetune study",
        "type": "object",
        "if": {"required": ["poses"]},
        "then": _ref("PoseStudySettings"),
        "else": _ref("StudySettings"),
    }


def _ref(*path: str) -> Schema:
    return {"$ref": "/".join(["#/$defs", *path])}


def _section(kind: type[StudySettings | PoseStudySettings], name: str) -> str:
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
    return {key: setting[key] for key in _NOTES} | {"anyOf": [value, distribution]}


def _add_ablation(defined: Schema) -> None:
    keys: Schema = {}
    for name in StudySettings.SEARCHABLE:
        section = _section(StudySettings, name)
        optional = [] if name == "embedding" else [{"const": "none"}]
        keys[name] = {"anyOf": [_ref(section), *optional]}
        for setting in defined[section]["properties"]:
            keys[f"{name}.{setting}"] = _ref(section, "properties", setting)
    defined["Overrides"] = _only(keys, type=["object", "null"])
    ablation = defined["AblationSettings"]["properties"]
    for design in ("variants", "leave_out"):
        ablation[design]["additionalProperties"] = _ref("Overrides")
    ablation["factors"] |= _only({k: {"type": "array", "items": each} for k, each in keys.items()})
    defined["StudySettings"]["properties"]["ablation"] = _ref("AblationSettings")
