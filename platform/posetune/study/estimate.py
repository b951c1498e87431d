"""A rough estimate of the work that a study has left, in seconds of one CPU core.

It counts images, multiplies by the backbone's arithmetic, and divides by the rates below. Those
were measured on an AMD EPYC with bfloat16.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from poseface.data.face import CROP_PX
from poseface.data.selection import is_among, joined
from poseface.location import Location
from poseface.models.settings import BackboneSettings
from poseface.synthesis.settings import may_be_frontal
from poseface.synthesis.views import plan_views
from posetune.study.ablation.plan import AblationPlan, own_trials
from posetune.study.data import read_labels
from posetune.study.planning import AnyPlan
from posetune.study.poses.plan import PosePlan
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


@dataclass(frozen=True)
class _Trials:
    """Some trials that are taken to cost alike."""

    count: int
    features: Sequence[Stage]
    """One for each fold."""
    epochs: int
    """The limit of reconstruction."""


def core_seconds(
    plan: AnyPlan, trials: Sequence[Trial], missing: Callable[[Sequence[Stage]], list[Stage]]
) -> float:
    """`missing` gives those of some stages and their inputs that are not stored."""
    costs = _Costs(read_labels(plan.study.settings))
    once = {stage.key: stage for stage in missing(plan.known_stages())}
    seconds = 0.0
    for alike in (alike for alike in _trials_left(plan, trials) if alike.count):
        own = [stage for stage in missing(alike.features) if stage.key not in once]
        trained = [stage for stage in own if any(s.epochs for s in with_inputs([stage]))]
        once |= {stage.key: stage for stage in own if stage not in trained}
        pairs = sum(map(costs.images, alike.features)) * alike.epochs * _SHARE_OF_EPOCHS_RUN
        each = _S_A_TRIAL + pairs * _S_A_CACHED_FACE + sum(map(costs.seconds, trained))
        seconds += alike.count * each
    return seconds + sum(map(costs.seconds, once.values()))


def wall_seconds(core_seconds: float, cores: int) -> int:
    return round(_START_AND_END_S + core_seconds / cores) if core_seconds else 0


def _trials_left(plan: AnyPlan, trials: Sequence[Trial]) -> Iterator[_Trials]:
    """A searched setting counts at the upper end of its range, or as its last choice."""
    left, epochs = plan.trials_left(trials), plan.study.settings.reconstruction.epochs
    if isinstance(plan, AblationPlan):
        for arm in plan.arms:
            yield from _trials_left(plan.arm(arm), own_trials(arm, trials))
    elif isinstance(plan, PosePlan):
        candidates = plan.candidates
        middling = (*candidates.required, *candidates.free[: (plan.most_free_poses + 1) // 2])
        # The first trial has every pose, and so has the model that the winner is tested against.
        for count, members in ((2 * bool(left), candidates.everything), (left, middling)):
            if count:
                features = plan.trial_stages({"poses": candidates.text(members), "mirror": False})
                yield _Trials(count, features, epochs * plan.study.reconstructs)
    else:
        yield _Trials(left, plan.graph.fold_features(plan.study.settings), epochs)


@dataclass(frozen=True)
class _Costs:
    tables: Sequence[pa.Table]
    """The labels of the study's data."""

    def seconds(self, stage: Stage) -> float:
        given = stage.arguments
        cached = given.get("frozen_features") or given.get("body_features")
        if stage.kind in ("faces", "synthesis"):
            return _S_A_STAGE + self.images(stage) * _S_A_RENDERED_FACE
        if stage.kind in ("embedding", "finetuning"):
            # The backward pass is twice the forward one.
            each = _S_A_CACHED_FACE if cached else 3 * _gflop(stage) / _TRAINING_GFLOPS
            return _S_A_STAGE + self.images(stage) * stage.epochs * each
        if stage.kind.endswith("features") and not cached:
            passes: int = (1 + given.get("mirrored", True)) * (1 + _settings(stage).symmetric)
            return _S_A_STAGE + self.images(stage) * passes * _gflop(stage) / _INFERENCE_GFLOPS
        return _S_A_STAGE

    def images(self, stage: Stage) -> int:
        """That it makes, runs on, or trains on in an epoch."""
        given, (*others, target) = stage.arguments, self.tables
        if stage.kind == "faces":
            return len(list(plan_views(given["settings"])))
        own = target.filter(is_among(target, given["people"]))
        labels = joined([*others[: len(given["tables"]) - 1], own])
        if stage.kind == "synthesis":
            making = _settings(stage)
            return int(may_be_frontal(labels, making).sum()) * len(making.angles_deg)
        if stage.kind == "embedding":
            return int(_settings(stage).rows(labels, given["validation"]).sum())
        if stage.kind == "finetuning":
            rows = given["grid"].angles(labels).within(given["training_set"].poses)
            return int((rows & ~is_among(labels, given["validation"])).sum())
        return len(labels) + (self.images(given["views"]) if given.get("views") else 0)


def _settings(stage: Stage, name: str = "settings") -> Any:
    given = stage.arguments[name]
    return given.value if isinstance(given, ByContent) else given


def _gflop(stage: Stage) -> float:
    network: BackboneSettings = _settings(
        stage, "recogniser" if stage.kind == "finetuning" else "settings"
    )
    if network.is_file:
        return (Location.of(network.backbone).size() or 0) / 1e6 * _GFLOP_A_MEGABYTE
    gflop = _GFLOP_AN_IMAGE.get(
        network.backbone.partition(".")[0], _GFLOP_AN_IMAGE[_LIKE_ANY_OTHER]
    )
    width = network.width if network.backbone == "casia" else 1
    return gflop * (width * network.input_px / CROP_PX) ** 2
