"""A stage: one call of a `poseface.stages` function, named by all that decides its output."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

from pydantic import BaseModel

from posetune.study.code import code_hash

FUNCTIONS = {
    "faces": "poseface.stages.rendering:render_table",
    "synthesis": "poseface.stages.synthesis:synthesize_views",
    "backbone-features": "poseface.stages.features:backbone_features",
    "baseline": "poseface.stages.scoring:validate",
    "embedding": "poseface.stages.embedding:train_embedding",
    "features": "poseface.stages.features:rich_features",
    "refit": "poseface.stages.reconstruction:refit",
    "test": "poseface.stages.scoring:score_test_people",
    "protocols": "poseface.stages.measuring:measure_models",
    "inspection": "poseface.stages.inspection:inspect_models",
    "export": "poseface.stages.export:export_model",
    "recogniser-features": "poseface.stages.recogniser:recogniser_features",
    "finetuning": "poseface.stages.finetuning:finetune",
    "pose-refit": "poseface.stages.pose_trials:refit",
    "pose-test": "poseface.stages.pose_trials:score_test_people",
    "pose-export": "poseface.stages.recogniser:export_recogniser",
    "gallery-sets": "poseface.stages.pose_analysis:gallery_sets",
    "pose-tables": "poseface.stages.pose_analysis:pose_tables",
}
"""By kind of stage. They are named, not imported, so that planning does not load torch."""


@cache
def code_hashes() -> dict[str, str]:
    """By kind of stage, of the code on this machine."""
    return {kind: code_hash(function.partition(":")[0]) for kind, function in FUNCTIONS.items()}


@dataclass(frozen=True)
class ByContent:
    """An argument that points at a file. Its key is what the file holds, not where it is."""

    value: Any
    content: Any


@dataclass(frozen=True, eq=False)
class Stage:
    kind: str
    title: str
    code: str
    arguments: Mapping[str, Any]
    """The function's keyword arguments. A stage among them stands for its output's folder."""
    epochs: int = 0
    plugins: Mapping[str, str] = field(default_factory=dict)
    """The hash of each `module:name` in its settings."""

    @cached_property
    def key(self) -> str:
        described = json.dumps(
            [self.code, self.plugins, self.arguments], default=_describe, sort_keys=True
        )
        return f"{self.kind}-{hashlib.sha256(described.encode()).hexdigest()[:24]}"

    @cached_property
    def inputs(self) -> list["Stage"]:
        found: list[Stage | ByContent] = []
        resolve(self.arguments, found.append)
        return [each for each in found if isinstance(each, Stage)]

    @property
    def settings(self) -> dict[str, Any]:
        settings = self.arguments.get("settings")
        settings = settings.value if isinstance(settings, ByContent) else settings
        return settings.model_dump() if settings else {}


def resolve(argument: Any, locate: Callable[[Stage | ByContent], Any]) -> Any:
    """The argument as its function takes it, given a way to find the files that it stands for."""
    match argument:
        case Stage() | ByContent():
            return locate(argument)
        case list():
            return [resolve(item, locate) for item in argument]
        case dict():
            return {name: resolve(item, locate) for name, item in argument.items()}
    return argument


def with_inputs(stages: Iterable[Stage]) -> list[Stage]:
    """These stages and all that they need, each once, and each after its inputs."""
    found: dict[str, Stage] = {}
    for stage in stages:
        for needed in [*with_inputs(stage.inputs), stage]:
            found.setdefault(needed.key, needed)
    return list(found.values())


def _describe(argument: object) -> Any:
    match argument:
        case Stage():
            return argument.key
        case ByContent():
            return argument.content
        case BaseModel():
            return argument.model_dump()
    raise TypeError(f"{argument!r} cannot be part of a stage's key")
