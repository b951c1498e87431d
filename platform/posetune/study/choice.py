"""Chooses the winning trial, and the model to hand over. Both are decided on validation alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from poseface.evaluation.scores import Score
from poseface.evaluation.selection import held_out_score
from posetune.errors import StudyError
from posetune.study.graph import Model
from posetune.study.schema import Study, StudySettings
from posetune.study.trial import Trial


@dataclass(frozen=True)
class Winner:
    trial: Trial
    settings: StudySettings
    """With `reconstruction.epochs` set to the trial's best epoch, as the refit trains."""


@dataclass(frozen=True)
class Choice:
    model: Model
    held_out: dict[Model, float]
    """Validation rank-1, with the trial and epoch chosen on other people than it is scored on."""


def complete_trials(trials: Sequence[Trial]) -> list[Trial]:
    if complete := [trial for trial in trials if trial.state == "complete"]:
        return complete
    first = next(trial for trial in trials if trial.error)
    raise StudyError(f"Every trial failed. The first, trial {first.number}: {first.error}")


def find_winner(study: Study, trials: Sequence[Trial]) -> Winner:
    best = max(complete_trials(trials), key=lambda trial: trial.objective)
    settings = study.at(best.params)
    refit = settings.reconstruction.model_copy(update={"epochs": best.best_epoch})
    return Winner(best, settings.model_copy(update={"reconstruction": refit}))


def held_out_scores(trials: Sequence[Trial]) -> dict[Model, float]:
    """Of each model that these trials trained."""
    histories = [trial.history for trial in trials if trial.is_scored]
    steps = [(epoch, history[0]) for history in histories for epoch in history[1:] or history]
    candidates, starts = ([e["score"]["panels"] for e in side] for side in zip(*steps, strict=True))
    scores: dict[Model, float] = {"embedding": held_out_score(candidates, starts)}
    if max(map(len, histories)) > 1:
        scores["reconstruction"] = held_out_score(candidates, candidates)
    return scores


def choose_model(trials: Sequence[Trial], untrained: Score) -> Choice:
    """A more trained model replaces a less trained one only if its held-out score is higher."""
    held_out: dict[Model, float] = {"untrained": fmean(untrained["panels"])}
    held_out |= held_out_scores(trials)
    # `max` keeps the first of equals, which is the least trained.
    return Choice(max(held_out, key=lambda model: round(held_out[model], 9)), held_out)
