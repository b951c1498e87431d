"""A finished search as an Optuna study, for Optuna's own plots."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from poseface.evaluation.scores import objective
from posetune.study.search.sampling import for_optuna
from posetune.study.space import Distribution
from posetune.study.trial import Trial

_STATES = {
    "complete": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "failed": TrialState.FAIL,
    "running": TrialState.RUNNING,
}


def replay(name: str, trials: Sequence[Trial], space: Mapping[str, Distribution]) -> optuna.Study:
    """A param outside `space`, such as a pose set, is a choice among the values that were tried.

    Trials that have a `size` were searched for two objectives: that, and then rank-1. Trials that
    have a cost were searched for their score, and then that.
    """
    keys = dict.fromkeys(key for trial in trials for key in trial.params)
    tried = {k: [*dict.fromkeys(t.params[k] for t in trials if k in t.params)] for k in keys}
    sized, costed = tried.pop("size", None) is not None, any(t.cost is not None for t in trials)
    distributions = {
        key: for_optuna(space[key]) if key in space else CategoricalDistribution(values)
        for key, values in tried.items()
    }
    least = [StudyDirection.MINIMIZE]
    directions = [*least * sized, StudyDirection.MAXIMIZE, *least * costed]
    study = optuna.create_study(study_name=name, directions=directions)
    study.add_trials(_frozen(trial, distributions, sized, costed) for trial in trials)
    return study


def _frozen(
    trial: Trial, distributions: dict[str, BaseDistribution], sized: bool, costed: bool
) -> FrozenTrial:
    size = [float(trial.params["size"])] if sized else []
    own = {key: each for key, each in distributions.items() if key in trial.params}
    frozen = optuna.create_trial(
        state=_STATES[trial.state],
        values=[*size, trial.objective, *[trial.cost or 0] * costed] if trial.is_scored else None,
        params={key: trial.params[key] for key in own},
        distributions=own,
        intermediate_values=trial.network_curve
        or {n: objective(epoch["score"]) for n, epoch in enumerate(trial.history)},
    )
    frozen.datetime_start = datetime.fromtimestamp(trial.started)
    if trial.state != "running":
        frozen.datetime_complete = frozen.datetime_start + timedelta(seconds=trial.seconds or 0)
    return frozen
