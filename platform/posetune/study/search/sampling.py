"""Draws trials with one of Optuna's samplers.

Each draw is made from the trial records alone, and is seeded from the study's seed and the trial's
number. So a resumed search draws what an undisturbed one would have.
"""

import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from heapq import nlargest
from math import prod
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
from optuna.samplers import BaseSampler, GridSampler, RandomSampler
from optuna.trial import FrozenTrial, TrialState

from poseface import plugins
from poseface.errors import InputError
from posetune.study.search.points import Points, point
from posetune.study.search.settings import SearchSettings
from posetune.study.space import Distribution, Params
from posetune.study.study import Study
from posetune.study.trial import Trial, free_number

_RECENT_KEPT = 150
_BEST_KEPT = 25
"""The most that TPE counts as good."""
_REDRAWS = 5
_RANDOM_DRAWS = 200
_CLASSES = {
    "tpe": "optuna.samplers:TPESampler",
    "gp": "optuna.samplers:GPSampler",
    "random": "optuna.samplers:RandomSampler",
    "grid": "optuna.samplers:RandomSampler",
}
"""A grid is laid out once, and needs no sampler for each draw."""


class Search:
    def __init__(
        self, study: Study[Any], trials: Iterable[Trial] = (), earlier: Sequence[Params] = ()
    ) -> None:
        """`earlier` are another study's best points, which follow the study's own starts."""
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._study, self._points, self._earlier = study, Points(study), earlier
        self._settings: SearchSettings = study.settings.search
        self._distributions = {key: for_optuna(value) for key, value in study.space.items()}
        self._trials = {trial.number: trial for trial in trials}
        self._frozen: dict[int, FrozenTrial] = {}
        self._grid = self._laid_out() if self._settings.sampler == "grid" else None

    def ask(self) -> Trial:
        """A trial whose record was deleted is drawn from what was known when it first was."""
        number, tried = free_number(self._trials), {point(t.params) for t in self._trials.values()}
        with warnings.catch_warnings(action="ignore"):  # Optuna calls most features experimental.
            used = map(self._points.used, self._proposals(number))
            params = next(own for own in used if own is not None and point(own) not in tried)
        self._trials[number] = Trial(number=number, params=params, started=time.time())
        return self._trials[number]

    def tell(self, trial: Trial) -> None:
        self._trials[trial.number] = trial
        self._frozen.pop(trial.number, None)

    def _proposals(self, number: int) -> Iterator[Params]:
        yield from self._points.starts
        yield from (self._points.defaults | own for own in self._earlier)
        yield from self._grid or ()
        seed, known = seed_of(self._study.settings.seed, number), self.known(number)
        for sampler, draws in (
            (build_sampler(self._settings, seed), _REDRAWS),
            (RandomSampler(seed), _RANDOM_DRAWS),
        ):
            known.sampler = sampler
            for _ in range(draws):
                yield known.ask(self._distributions).params
        yield from self._points.every()

    def known(self, number: int) -> optuna.Study:
        """The trials before this one. A draw costs time for each, so old, poor ones are omitted."""
        before = [self._trials[n] for n in range(number)]
        complete = [trial for trial in before if trial.state == "complete"]
        kept = [
            *before[: self._settings.random_trials],
            *nlargest(_BEST_KEPT, complete, attrgetter("objective")),
            *before[-_RECENT_KEPT:],
        ]
        directions: Any = ["maximize", "minimize"][: 1 + bool(self._study.cost)]
        study = optuna.create_study(directions=directions, sampler=RandomSampler())
        for each in sorted({trial.number for trial in kept}):
            if self._settings.sampler == "gp":
                study.add_trial(self._for_gp(self._trials[each], complete))
                continue
            if each not in self._frozen:
                self._frozen[each] = self._freeze(self._trials[each])
            study.add_trial(self._frozen[each])
        return study

    def _freeze(self, trial: Trial) -> FrozenTrial:
        """A sampler learns nothing from a failed trial, so it is told that one was pruned."""
        states = {"running": TrialState.RUNNING, "complete": TrialState.COMPLETE}
        values = (
            [trial.objective, *[trial.cost] * bool(self._study.cost)] if trial.is_scored else []
        )
        last = [*trial.curve.items()][-1:] if len(values) == 1 else []
        return optuna.create_trial(
            state=states.get(trial.state, TrialState.PRUNED),
            values=values if trial.state == "complete" else None,  # type: ignore[arg-type]
            params=trial.params,
            distributions={key: self._distributions[key] for key in trial.params},
            intermediate_values=dict(last),
        )

    def _for_gp(self, trial: Trial, complete: Sequence[Trial]) -> FrozenTrial:
        """It reads only complete trials that have every setting. Any other counts as the worst."""
        if trial.state in ("pruned", "failed") and complete:
            trial = min(complete, key=attrgetter("objective")).with_(params=trial.params)
        return self._freeze(trial.with_(params=self._points.defaults | trial.params))

    def _laid_out(self) -> Iterator[Params]:
        """In one order for the whole search, of which what is tried is skipped."""
        grid = {key: own.grid for key, own in self._study.space.items()}
        study = optuna.create_study(sampler=GridSampler(grid, self._study.settings.seed))
        size = prod(map(len, grid.values()))
        # A `map` is not closed when the generator that yields from it is.
        return map(lambda _: study.ask(self._distributions).params, range(size))  # noqa: C417


def seed_of(seed: int, number: int) -> int:
    """A sampler seeded once would start again on a resume, and propose its first trials twice."""
    return int(np.random.SeedSequence([seed, number]).generate_state(1)[0])


def build_sampler(settings: SearchSettings, seed: int) -> BaseSampler:
    name = _CLASSES.get(settings.sampler, settings.sampler)
    offered = {"seed": seed, "n_startup_trials": settings.random_trials, "group": True}
    try:
        sampler = plugins.call(name, settings.sampler_args, **offered)
    except (ImportError, TypeError, ValueError) as error:
        raise InputError(f"search.sampler {settings.sampler} cannot be made: {error}") from None
    if not isinstance(sampler, BaseSampler):
        raise InputError(f"search.sampler {name} must give an Optuna sampler, not {sampler!r}.")
    return sampler


def for_optuna(distribution: Distribution) -> BaseDistribution:
    if distribution.kind == "choice":
        return CategoricalDistribution(distribution.values)
    low, high = distribution.values
    kind = FloatDistribution if distribution.is_continuous else IntDistribution
    return kind(low, high, log=distribution.is_log)
