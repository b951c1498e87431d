"""Writes docs/reference.md from the JSON Schema: `PYTHONPATH=tests python -m support.reference`."""

import textwrap

import posetune
from posetune.study.schema import CommonSettings
from posetune.study.space import show
from support.needs import ROOT

PAGE = ROOT / "docs" / "reference.md"
DEFINED = posetune.schema()["$defs"]
HEAD = """\
# Study-file reference

<!-- Written by tests/support/reference.py from the settings' docstrings. Edit those. -->

This page lists every key that a [study file](studies.md#the-file) may have. `posetune schema`
prints the same information as a JSON Schema. A pose set is
[written as text](poses.md#writing-a-pose-set), and the [glossary](glossary.md) explains posetune's
other terms."""
TYPES = {
    "integer": "whole number",
    "number": "number",
    "boolean": "`true`, `false`",
    "string": "text",
}
SHARED = ("ablation", "reconstruction")
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def model_of(setting):
    """The group of settings that this key holds, if any."""
    inner = setting.get("items") or setting.get("anyOf", [setting])[0]
    return DEFINED.get(inner.get("$ref", "").rpartition("/")[2])


def is_searchable(setting):
    return "choice" in setting.get("anyOf", [{}])[-1].get("properties", {})


def values(rule):
    if is_searchable(rule):
        return values(rule["anyOf"][0])
    if "anyOf" in rule:
        each = [values(one) for one in rule["anyOf"] if one.get("type") != "null"]
        return "pose set" if {"text", "number"} <= set(each) else ", ".join(each)
    if words := rule.get("enum", [rule["const"]] if "const" in rule else []):
        return ", ".join(f"`{word}`" for word in words)
    bounds = [f"{sign} {rule[key]:.10g}" for key, sign in BOUNDS.items() if key in rule]
    kind = (TYPES | {"array": "list", "object": "mapping"})[rule["type"]]
    return f"{kind} {' and '.join(bounds)}".strip()


def table(settings, prefix=""):
    def rows(settings, prefix):
        for name, setting in settings.items():
            meaning = " ".join(setting["description"].split()).replace("|", r"\|")
            if "$ref" in setting:
                yield f"| `{prefix}{name}` | | section | {meaning} |"
                yield from rows(model_of(setting)["properties"], f"{prefix}{name}.")
                continue
            if name == "terms":
                yield f"| `{prefix}{name}` | | mapping | {meaning} |"
                yield from rows(DEFINED["TermSettings"]["properties"], f"{prefix}{name}.NAME.")
                continue
            default = "" if model_of(setting) else show(setting.get("default", ""))
            default = default and f"`{default}`"
            yield f"| `{prefix}{name}` | {default} | {values(setting)} | {meaning} |"

    head = ["| key | default | values | meaning |", "|---|---|---|---|"]
    return "\n".join([*head, *rows(settings, prefix)])


def sections(settings, suffix=None):
    for name, setting in settings.items():
        own = model_of(setting)
        text = setting.get("description") or own["description"]
        if any(map(is_searchable, own["properties"].values())):
            text += " Any setting in this section can be searched, by writing a distribution."
        yield f"### {name}{(suffix or {}).get(name, '')}"
        yield textwrap.fill(" ".join(text.split()), 100)
        yield table(own["properties"], f"{name}[]." if "items" in setting else f"{name}.")


def reference():
    study, poses = (DEFINED[kind]["properties"] for kind in ("StudySettings", "PoseStudySettings"))
    common = {name: study[name] for name in CommonSettings.model_fields}
    parts = [
        HEAD,
        "## Every study",
        table({name: each for name, each in common.items() if not model_of(each)}),
        *sections({name: each for name, each in common.items() if model_of(each)}),
        "## Searches and ablations",
        *sections({name: each for name, each in study.items() if name not in common}),
        "## Adapting a recogniser",
        "A study with an `adaptation` section [adapts a recogniser](adaptation.md). Its "
        "`embedding` section\ntakes only the backbone's settings, `sources` and `poses`, and "
        "`trainable` defaults to true. It has no\nsecond stage unless you write a `reconstruction` "
        "section. The other sections are as above.",
        *sections({"adaptation": DEFINED["AdaptStudySettings"]["properties"]["adaptation"]}),
        "## Pose studies",
        "A study with a `poses` section is a pose study. It may have an [`ablation`](#ablation), "
        "and\n[`reconstruction`](#reconstruction), which then follows fine-tuning.",
        *sections(
            {name: poses[name] for name in poses if name not in [*common, *SHARED]},
            {"search": " in a pose study"},
        ),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
