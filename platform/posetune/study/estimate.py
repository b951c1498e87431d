"""A rough estimate of the work that a study has left, in seconds of one CPU core.

It counts images, multiplies by the backbone's arithmetic, and divides by the rates below. Those
were measured on an AMD EPYC with bfloat16.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from poseface.data.face import CROP_PX
from poseface.data.selection import Faces, is_among, joined
from poseface.location import Location
from poseface.models.settings import BackboneSettings
from poseface.synthesis.settings import may_be_frontal
from poseface.synthesis.views import plan_views
from posetune.study.data import read_labels
from posetune.study.plan import Plan
from posetune.study.stage import ByContent, Stage, with_inputs
from posetune.study.trial import Trial

_START_AND_END_S = 45
"""Ray, its workers, the export and the report. More cores do not shorten these."""
_TRAINING_GFLOPS = 150
_INFERENCE_GFLOPS = 200
_S_A_CACHED_FACE = 5e-5
"""A training step's time for each face or pair, where only heads train."""
_S_A_RENDERED_FACE = 0.01
_S_A_STAGE = 1
_S_A_TRIAL = 0.2
_SHARE_OF_EPOCHS_RUN = 1 / 3
"""Patience and pruning end most trials well before their limit."""

_GFLOP_AN_IMAGE = {
    "casia": 1.9,
    "iresnet18": 5.2,
    "iresnet34": 8.9,
    "iresnet50": 12.6,
    "iresnet100": 24.2,
    "timm/resnet18": 1.0,
    "timm/resnet34": 1.9,
    "timm/resnet50": 2.2,
}
"""Of a forward pass at 112 px."""
_LIKE_ANY_OTHER = "timm/resnet50"
_GFLOP_A_MEGABYTE = 0.075
"""Of a recogniser's file."""


def core_seconds(
    plan: Plan, trials: Sequence[Trial] | None, missing: Callable[[Sequence[Stage]], list[Stage]]
) -> float:
    """`missing` gives those of some stages and their inputs that are not stored.

    Without `trials`, the search itself is left out.
    """
    costs = _Costs(read_labels(plan.study.settings))
    once = {stage.key: stage for stage in missing(plan.known_stages())}
    seconds = 0.0
    for arm in plan.arms if trials is not None else ():
        left = arm.trials - sum(t.state != "running" for t in plan.trials_of(arm, trials or ()))
        for count, params in arm.typical_trials(left) if left > 0 else ():
            trial = arm.trial(params)
            own = [stage for stage in missing(trial.inputs) if stage.key not in once]
            trained = [stage for stage in own if any(s.epochs for s in with_inputs([stage]))]
            once |= {stage.key: stage for stage in own if stage not in trained}
            faces = sum(costs.images(fold.features.features) for fold in trial.arguments["folds"])
            pairs = faces * trial.settings.get("epochs", 0) * _SHARE_OF_EPOCHS_RUN
            each = _S_A_TRIAL + pairs * _S_A_CACHED_FACE + sum(map(costs.seconds, trained))
            seconds += count * each
    return seconds + sum(map(costs.seconds, once.values()))


def wall_seconds(core_seconds: float, cores: int) -> int:
    return round(_START_AND_END_S + core_seconds / cores) if core_seconds else 0


@dataclass(frozen=True)
class _Costs:
    tables: Sequence[pa.Table]
    """The labels of the study's data."""

    def seconds(self, stage: Stage) -> float:
        given, each = stage.arguments, 0.0
        if stage.kind in ("faces", "synthesis"):
            each = _S_A_RENDERED_FACE
        elif "backbone" in given:  # The backward pass is twice the forward one.
            whole = 3 * _gflop(given["backbone"]) / _TRAINING_GFLOPS
            each = stage.epochs * (_S_A_CACHED_FACE if given["cached"] else whole)
        elif "part" in given:
            each = (1 + given["mirrored"]) * _gflop(given["part"].backbone) / _INFERENCE_GFLOPS
        return _S_A_STAGE + (each and each * self.images(stage))

    def images(self, stage: Stage) -> int:
        """That it makes, runs on, or trains on in an epoch."""
        given, (*others, target) = stage.arguments, self.tables
        if stage.kind == "faces":
            return len(list(plan_views(given["settings"])))
        faces: Any = given.get("faces") or Faces(given["tables"], given["people"])
        own = target.filter(is_among(target, faces.people))
        labels = joined([*others[: len(faces.tables) - 1], own])
        if stage.kind == "synthesis":
            making = stage.argument("settings")
            return int(may_be_frontal(labels, making).sum()) * len(making.angles_deg)
        if "trainees" in given:
            return int(given["trainees"].rows(labels, given["validation"]).sum())
        return len(labels) + (self.images(faces.views) if faces.views else 0)


def _gflop(given: BackboneSettings | ByContent) -> float:
    network: BackboneSettings = given.value if isinstance(given, ByContent) else given
    if network.is_file:
        return (Location.of(network.backbone).size() or 0) / 1e6 * _GFLOP_A_MEGABYTE
    gflop = _GFLOP_AN_IMAGE.get(
        network.backbone.partition(".")[0], _GFLOP_AN_IMAGE[_LIKE_ANY_OTHER]
    )
    width = network.width if network.backbone == "casia" else 1
    return gflop * (width * network.input_px / CROP_PX) ** 2
