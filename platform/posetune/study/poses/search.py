"""Optuna's search over training sets, for two objectives: fewest poses, and best accuracy.

The first trial has every pose, and the next have the best gallery sets. After those, TPE draws a
number of poses and a yaw and pitch for each, so that it can learn that near poses are worth alike.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from poseface.evaluation.pose_sets.counting import Members
from posetune.study.poses.schema import PoseStudySettings
from posetune.study.poses.space import SetSpace, Start
from posetune.study.search.sampling import for_optuna, seed_of
from posetune.study.space import Params
from posetune.study.study import Study
from posetune.study.trial import Trial, free_number


class SetSearch:
    def __init__(
        self,
        study: Study[PoseStudySettings],
        sets: SetSpace,
        starts: Sequence[Start],
        trials: Iterable[Trial],
    ) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._study, self._candidates = study, sets.candidates
        self._mirror = study.settings.search.mirror
        self._trials = {trial.number: trial for trial in trials}
        self._points = np.array([(yaw, pitch or 0) for yaw, pitch in self._candidates.poses])
        self._sizes = IntDistribution(int(not self._candidates.required), sets.most_free)
        self._others = {key: for_optuna(value) for key, value in study.space.items()}
        if self._mirror == "search":
            self._others["mirror"] = CategoricalDistribution([False, True])
        allowed = (start for start in starts if self._is_allowed(start[0]))
        self._starts = [(self._candidates.everything, False), *allowed]

    def ask(self) -> Trial:
        number = free_number(self._trials)
        drawn = self._optuna(number).ask(self._others)
        others = {key: drawn.params[key] for key in self._study.space}
        tried = [trial.params for trial in self._trials.values()]
        sets = {(params["poses"], params["mirror"]) for params in tried}
        starts = (self._params(*start) for start in self._starts)
        params = next((p for p in starts if (p["poses"], p["mirror"]) not in sets), None)
        if params is None:
            proposals = enumerate(self._params(*each) for each in self._proposals(drawn, number))
            # Other settings may run out of new values. Such a trial finds its stages stored.
            params = next(p for n, p in proposals if p | others not in tried or (others and n > 99))
        self._trials[number] = Trial(number=number, params=params | others, started=time.time())
        return self._trials[number]

    def tell(self, trial: Trial) -> None:
        self._trials[trial.number] = trial

    def _params(self, members: Members, mirror: bool) -> Params:
        mirror = mirror if self._mirror == "search" else self._mirror
        turned = bool(self._points[list(members), 0].any())
        text = self._candidates.text(members)
        return {"poses": text, "size": len(members), "mirror": mirror and turned}

    def _is_allowed(self, members: Members) -> bool:
        free = set(members) - set(self._candidates.required)
        has_required = len(members) - len(free) == len(self._candidates.required)
        fits = self._sizes.low <= len(free) <= self._sizes.high
        return has_required and fits and free <= set(self._candidates.free)

    def _proposals(self, drawn: optuna.Trial, number: int) -> Iterator[Start]:
        """What Optuna drew, and then sets that stray ever further from it."""
        size = drawn.suggest_int("free poses", self._sizes.low, self._sizes.high)
        wanted = [
            [drawn.suggest_float(name, own.low, own.high) for name, own in self._slot(n).items()]
            for n in range(size)
        ]
        mirror = drawn.params.get("mirror", False)
        random = np.random.default_rng([self._study.settings.seed, number])
        low, high = self._points.min(0), self._points.max(0)
        for tries in count():
            stray = min(tries / 20, 1)
            points = np.reshape(wanted, (-1, 2))
            points = points + random.normal(size=points.shape) * stray * (high - low) / 2
            if random.random() < stray:
                size = int(random.integers(self._sizes.low, self._sizes.high, endpoint=True))
                points = np.vstack([points, random.uniform(low, high, (size, 2))])[:size]
            yield self._nearest(points), mirror != (random.random() < stray / 2)

    def _nearest(self, points: np.ndarray) -> Members:
        members, left = list(self._candidates.required), list(self._candidates.free)
        for point in points:
            members.append(left.pop(np.square(self._points[left] - point).sum(1).argmin()))
        return tuple(sorted(members))

    def _slot(self, number: int) -> dict[str, FloatDistribution]:
        ends = zip(("yaw", "pitch"), self._points.min(0), self._points.max(0), strict=True)
        return {f"{angle} {number}": FloatDistribution(low, high) for angle, low, high in ends}

    def _optuna(self, number: int) -> optuna.Study:
        """Built from the records each time, so that a resumed search draws the same."""
        settings = self._study.settings
        sampler = optuna.samplers.TPESampler(
            seed=seed_of(settings.seed, number), n_startup_trials=settings.search.random_trials
        )
        study = optuna.create_study(directions=["minimize", "maximize"], sampler=sampler)
        for _, trial in sorted(self._trials.items()):
            members = self._candidates.named(str(trial.params["poses"]))
            if trial.state != "complete" or trial.number > number or not self._is_allowed(members):
                continue
            free = [n for n in members if n not in self._candidates.required]
            params = {key: trial.params[key] for key in self._others} | {"free poses": len(free)}
            space: dict[str, BaseDistribution] = {**self._others, "free poses": self._sizes}
            for slot, pose in enumerate(free):
                space |= self._slot(slot)
                params |= dict(zip(self._slot(slot), self._points[pose].tolist(), strict=True))
            values = [len(members), trial.objective]
            study.add_trial(optuna.create_trial(params=params, distributions=space, values=values))
        return study
