"""A rough estimate of the work that a study has left, in seconds of one CPU core or of one GPU.

It counts images, multiplies by the backbone's arithmetic, and divides by the rates below.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from poseface.data.selection import Faces, is_among, joined
from poseface.synthesis.settings import may_be_frontal
from poseface.synthesis.views import plan_views
from posetune.study.data import read_labels
from posetune.study.plan import Plan
from posetune.study.sizing import Network
from posetune.study.stage import Stage, with_inputs
from posetune.study.trial import Trial

Missing = Callable[[Sequence[Stage]], list[Stage]]
"""Gives those of some stages and their inputs that are not stored."""


@dataclass(frozen=True)
class Rates:
    training_gflops: float
    inference_gflops: float
    cached_faces: float
    """The faces or pairs of a second, where only heads train."""
    rendered_faces: float
    """Likewise. The cores beside a GPU render them."""


CORE = Rates(150, 200, 20_000, 100)
"""Measured on an AMD EPYC with bfloat16."""
GPU = Rates(20_000, 10_000, 150_000, 700)
"""Assumed for an A100 with seven cores. No GPU has been timed."""

_START_AND_END_S = 35
"""Ray, its workers, the export and the report. More machines do not shorten these."""
_S_A_STAGE = 1
_S_A_TRIAL = 0.2
_SHARE_OF_EPOCHS_RUN = 1 / 3
"""Patience and pruning end most trials well before their limit."""


def work_seconds(
    plan: Plan, trials: Sequence[Trial] | None, missing: Missing, rates: Rates = CORE
) -> float:
    """Without `trials`, the search itself is left out."""
    costs = _Costs(read_labels(plan.study.settings), rates)
    once = {stage.key: stage for stage in missing(plan.known_stages())}
    seconds = 0.0
    for arm in plan.arms if trials is not None else ():
        left = arm.trials - sum(t.state != "running" for t in plan.trials_of(arm, trials or ()))
        for count, params in arm.typical_trials(left) if left > 0 else ():
            trial = arm.trial(params)
            own = [stage for stage in missing(trial.inputs) if stage.key not in once]
            trained = [stage for stage in own if any(s.epochs for s in with_inputs([stage]))]
            once |= {stage.key: stage for stage in own if stage not in trained}
            faces = sum(costs.images(fold.pairs) for fold in trial.arguments["folds"] if fold.pairs)
            pairs = faces * trial.settings.get("epochs", 0) * _SHARE_OF_EPOCHS_RUN
            each = _S_A_TRIAL + pairs / rates.cached_faces + sum(map(costs.seconds, trained))
            seconds += count * each
    return seconds + sum(map(costs.seconds, once.values()))


def wall_seconds(work: float, devices: int) -> int:
    return round(_START_AND_END_S + work / devices) if work else 0


@dataclass(frozen=True)
class _Costs:
    tables: Sequence[pa.Table]
    """The labels of the study's data."""
    rates: Rates

    def seconds(self, stage: Stage) -> float:
        given, rates, each = stage.arguments, self.rates, 0.0
        if stage.kind in ("faces", "synthesis"):
            each = 1 / rates.rendered_faces
        elif "backbone" in given:  # The backward pass is twice the forward one.
            whole = 3 * _gflop(given["backbone"]) / rates.training_gflops
            scales = map(stage.argument("settings").scale_at, range(1, stage.epochs + 1))
            areas = sum(scale**2 for scale in scales)
            each = stage.epochs / rates.cached_faces if given["cached"] else areas * whole
        elif "part" in given and not given.get("cached"):
            views = 1 + given.get("mirrored", True)
            each = views * _gflop(given["part"].backbone) / rates.inference_gflops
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
            photos = int(may_be_frontal(labels, making := stage.argument("settings")).sum())
            return photos * int(making.views_a_photo(photos))
        count = len(labels)
        if "trainees" in given:
            count = int(given["trainees"].rows(labels, given["validation"]).sum())
        # In an epoch, views take the places of photos.
        return count + (self.images(faces.views) if faces.views and not stage.epochs else 0)


def _gflop(given: Any) -> float:
    return Network.of(getattr(given, "value", given)).gflop
