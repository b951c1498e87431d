"""A finished search as an Optuna study, for Optuna's own plots and importances."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from poseface.evaluation.scores import objective
from posetune.study.search import for_optuna
from posetune.study.space import Distribution
from posetune.study.trial import Trial

_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}
_FEWEST_TRIALS_FOR_IMPORTANCE = 4


def replay(name: str, trials: Sequence[Trial], space: Mapping[str, Distribution]) -> optuna.Study:
    """A param outside `space`, such as a pose set, is a choice among the values that were tried.

    Trials that have a `size` were searched for two objectives: that, and then rank-1.
    """
    tried = {key: [*dict.fromkeys(t.params[key] for t in trials)] for key in trials[0].params}
    sized = tried.pop("size", None) is not None
    distributions = {
        key: for_optuna(space[key]) if key in space else CategoricalDistribution(values)
        for key, values in tried.items()
    }
    directions = [StudyDirection.MINIMIZE] * sized + [StudyDirection.MAXIMIZE]
    study = optuna.create_study(study_name=name, directions=directions)
    study.add_trials(_frozen(trial, distributions, sized) for trial in trials)
    return study


def importance(trials: Sequence[Trial], space: Mapping[str, Distribution]) -> dict[str, float]:
    """Each searched setting's share, by PED-ANOVA over complete trials. Empty if too few."""
    complete = [trial for trial in trials if trial.state == "complete"]
    if len({trial.objective for trial in complete}) < _FEWEST_TRIALS_FOR_IMPORTANCE:
        return {}
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    shares = optuna.importance.get_param_importances(replay("importance", complete, space))
    return {key: float(share) for key, share in shares.items()}


def _frozen(trial: Trial, distributions: dict[str, BaseDistribution], sized: bool) -> FrozenTrial:
    size = [float(trial.params["size"])] if sized else []
    frozen = optuna.create_trial(
        state=_STATES[trial.state],
        values=[*size, trial.objective] if trial.is_scored else None,
        params={key: trial.params[key] for key in distributions},
        distributions=distributions,
        intermediate_values={n: objective(epoch["score"]) for n, epoch in enumerate(trial.history)},
    )
    frozen.datetime_start = datetime.fromtimestamp(trial.started)
    frozen.datetime_complete = frozen.datetime_start + timedelta(seconds=trial.seconds or 0)
    return frozen
