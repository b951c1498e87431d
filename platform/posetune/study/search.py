"""Optuna's side of a search. It lives in memory and is rebuilt from the trial records."""

import time
from collections.abc import Iterable
from heapq import nlargest
from operator import attrgetter
from typing import Any

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import TrialState

from poseface.training.stopping import best_so_far
from posetune.study.pruning import Bar, median_bar
from posetune.study.space import Distribution
from posetune.study.study import Study
from posetune.study.trial import Trial, free_number

_TRIALS_A_BLOCK = 200
_BEST_KEPT = 25
"""The most that TPE counts as good."""


class Search:
    def __init__(self, study: Study[Any], trials: Iterable[Trial] = ()) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._study, self._settings = study, study.settings
        self._distributions = {key: for_optuna(value) for key, value in study.space.items()}
        self._trials = {trial.number: trial for trial in sorted(trials, key=attrgetter("number"))}
        self._curves = [best_so_far(trial.history) for trial in self._complete()]
        self._next_number = max(self._trials, default=-1) + 1
        self._bars: dict[int, Bar] = {}
        self._rebuild()

    def ask(self) -> Trial:
        if len(self._trials) < self._next_number:
            return self._draw_again(free_number(self._trials))
        if (number := self._next_number) % _TRIALS_A_BLOCK == 0:
            self._rebuild()
        self._next_number += 1
        search = self._settings.search
        self.optuna.sampler = sampler_for(self._settings.seed, number, search.random_trials)
        self._asked[number] = asked = self.optuna.ask(self._distributions)
        self._trials[number] = Trial(number=number, params=asked.params, started=time.time())
        return self._trials[number]

    def _draw_again(self, number: int) -> Trial:
        """A trial whose record was deleted, from what was known when it was first drawn."""
        earlier = Search(self._study, map(self._trials.__getitem__, range(number)))
        trial = earlier.ask()
        self._trials = dict(sorted((self._trials | {number: trial}).items()))
        self._bars[number] = earlier.bar(trial)
        self._rebuild()
        return trial

    def tell(self, trial: Trial) -> None:
        self._trials[trial.number] = trial
        if trial.state == "complete":
            self._curves.append(best_so_far(trial.history))
        self._tell_optuna(trial)

    def bar(self, trial: Trial) -> Bar:
        """What a trial that starts now must keep above."""
        return self._bars.get(trial.number) or median_bar(self._curves, self._settings.search)

    def _complete(self) -> list[Trial]:
        return [trial for trial in self._trials.values() if trial.state == "complete"]

    def _rebuild(self) -> None:
        """A draw costs TPE time for every trial that it knows, so it is spared the old, poor ones.

        It keeps the random start, the best trials, this block of trials and the one before.
        """
        first = (self._next_number // _TRIALS_A_BLOCK - 1) * _TRIALS_A_BLOCK
        older = (trial for trial in self._complete() if trial.number < first)
        best = {trial.number for trial in nlargest(_BEST_KEPT, older, attrgetter("objective"))}
        self.optuna = optuna.create_study(
            direction="maximize", sampler=optuna.samplers.RandomSampler()
        )
        self._asked: dict[int, optuna.Trial] = {}
        for number, trial in self._trials.items():
            at_random = number < self._settings.search.random_trials
            if number >= first or number in best or at_random or trial.state == "running":
                self.optuna.enqueue_trial(trial.params)
                self._asked[number] = self.optuna.ask(self._distributions)
                if trial.state != "running":
                    self._tell_optuna(trial)

    def _tell_optuna(self, trial: Trial) -> None:
        asked = self._asked.pop(trial.number)
        if trial.state == "complete":
            self.optuna.tell(asked, trial.objective)
        elif trial.state == "pruned":
            asked.report(trial.objective, step=trial.epochs)
            self.optuna.tell(asked, state=TrialState.PRUNED)
        else:
            self.optuna.tell(asked, state=TrialState.FAIL)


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
