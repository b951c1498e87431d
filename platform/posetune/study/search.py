"""Optuna's side of a search. It lives in memory and is rebuilt from the trial records."""

import time
from collections.abc import Iterable
from operator import attrgetter
from typing import Protocol

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import TrialState

from poseface.stages.stopping import best_so_far
from posetune.study.pruning import Bar, median_bar
from posetune.study.schema import Study
from posetune.study.space import Distribution
from posetune.study.trial import Trial

_FEWEST_TRIALS_FOR_IMPORTANCE = 4


class Searching(Protocol):
    def ask(self) -> Trial: ...

    def tell(self, trial: Trial) -> None: ...

    def bar(self, trial: Trial) -> Bar: ...


class Search:
    def __init__(self, study: Study, trials: Iterable[Trial] = ()) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._settings = study.settings
        self._distributions = {key: for_optuna(value) for key, value in study.space.items()}
        self._asked: dict[int, optuna.Trial] = {}
        self._curves: list[list[float]] = []
        self._next_number = 0
        self.optuna = optuna.create_study(
            direction="maximize", sampler=optuna.samplers.RandomSampler()
        )
        for trial in sorted(trials, key=attrgetter("number")):
            self.optuna.enqueue_trial(trial.params)
            self._asked[trial.number] = self.optuna.ask(self._distributions)
            self._next_number = trial.number + 1
            if trial.state != "running":
                self.tell(trial)

    def ask(self) -> Trial:
        number, self._next_number = self._next_number, self._next_number + 1
        search = self._settings.search
        self.optuna.sampler = sampler_for(self._settings.seed, number, search.random_trials)
        self._asked[number] = self.optuna.ask(self._distributions)
        return Trial(number=number, params=self._asked[number].params, started=time.time())

    def tell(self, trial: Trial) -> None:
        asked = self._asked.pop(trial.number)
        if trial.state == "complete":
            self._curves.append(best_so_far(trial.history))
            self.optuna.tell(asked, trial.objective)
        elif trial.state == "pruned":
            asked.report(trial.objective, step=trial.epochs)
            self.optuna.tell(asked, state=TrialState.PRUNED)
        else:
            self.optuna.tell(asked, state=TrialState.FAIL)

    def bar(self, trial: Trial) -> Bar:
        """What a trial that starts now must keep above."""
        return median_bar(self._curves, self._settings.search)

    def importance(self) -> dict[str, float]:
        """Each searched setting's share, by PED-ANOVA over complete trials. Empty if too few."""
        if len({curve[-1] for curve in self._curves}) < _FEWEST_TRIALS_FOR_IMPORTANCE:
            return {}
        return {
            key: float(share)
            for key, share in optuna.importance.get_param_importances(self.optuna).items()
        }


def sampler_for(seed: int, number: int, random_trials: int) -> optuna.samplers.TPESampler:
    """A sampler seeded once would start again on a resume, and propose its first trials twice."""
    own_seed = int(np.random.SeedSequence([seed, number]).generate_state(1)[0])
    return optuna.samplers.TPESampler(seed=own_seed, n_startup_trials=random_trials)


def for_optuna(distribution: Distribution) -> BaseDistribution:
    if distribution.kind == "choice":
        return CategoricalDistribution(distribution.values)
    low, high = distribution.values
    kind = FloatDistribution if distribution.is_continuous else IntDistribution
    return kind(low, high, log=distribution.is_log)
