"""One trial: scores its first stage in every fold, and trains any second stage on them all."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from poseface.errors import PrunedError
from poseface.evaluation.lineup import Scoring
from poseface.evaluation.scores import Score
from poseface.methods.model import Embedded, EmbeddingLayer, Fold
from poseface.methods.settings import SecondStageSettings
from poseface.stages.evaluation import validation_score
from poseface.stages.folds import Folds, has_pairs, with_pairs
from poseface.stages.second_stage import HeadTraining
from poseface.training.worker import History, Worker

_warm: dict[str, tuple[Folds, Score]] = {}
"""A warm worker runs trial after trial on the same folds."""


def cross_validate(
    worker: Worker,
    *,
    folds: Sequence[Fold],
    scoring: Scoring,
    settings: SecondStageSettings | None,
    seed: int,
    untrained: Embedded | None = None,
) -> History:
    """The steps are any `untrained` model, the first stage's, and each epoch of the second stage.

    After an untrained model, which is how pose sets are compared, a set that has no pairs ends
    with its first stage.
    """
    people = [fold.validation for fold in folds]
    scores = (
        [validation_score([untrained] * len(folds), people, scoring, worker.device)]
        if untrained
        else []
    )
    if settings is None or (untrained and not all(map(has_pairs, folds))):
        return _numbered([*scores, _first_stage_score(folds, scoring, worker.device)], [])
    loaded, first = _loaded([*map(with_pairs, folds)], scoring, worker.device)

    def whole(history: History) -> History:
        return _numbered([*scores, first], history[1:])

    reporting = replace(worker, report=lambda history: worker.report(whole(history)))
    try:
        return whole(HeadTraining(loaded, settings, seed, reporting).run())
    except PrunedError as pruned:
        raise PrunedError(whole(pruned.history)) from None


def _first_stage_score(folds: Sequence[Fold], scoring: Scoring, device: torch.device) -> Score:
    models = [
        Embedded(own.features, [*own.parts, EmbeddingLayer(fold.first_stage)])
        for fold in folds
        if (own := fold.features)
    ]
    return validation_score(models, [fold.validation for fold in folds], scoring, device)


def _loaded(folds: Sequence[Fold], scoring: Scoring, device: torch.device) -> tuple[Folds, Score]:
    if (key := repr([folds, scoring, device])) not in _warm:
        _warm.clear()
        _warm[key] = Folds.load(folds, scoring, device), _first_stage_score(folds, scoring, device)
    return _warm[key]


def _numbered(scores: Sequence[Score], epochs: History) -> History:
    steps = [*({"score": score} for score in scores), *epochs]
    return [{"epoch": number} | step | {"epoch": number} for number, step in enumerate(steps)]
