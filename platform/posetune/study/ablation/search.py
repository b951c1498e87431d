"""One search for each variant and seed, behind the interface of one, so that Tune runs them all."""

from collections.abc import Sequence
from math import inf
from typing import Any

from posetune.study.arm import Arm, Found, Searching
from posetune.study.plan import ArmName, Plan, arm_name, own_trials
from posetune.study.trial import Trial, free_number


class AblationSearch:
    def __init__(self, plan: Plan, trials: Sequence[Trial], found: Found = lambda _: None) -> None:
        self._plan, self._found = plan, found
        self._trials = {trial.number: trial for trial in trials}
        arms = {arm.name: arm for arm in (*plan.arms, *(plan.arm_of(t.params) for t in trials))}
        self._searches = {name: self._search(arm) for name, arm in arms.items()}

    def ask(self) -> Trial:
        """Arm after arm, so that a warm worker keeps the features that it has loaded.

        A trial whose record was deleted is drawn from what was known when it was first drawn.
        """
        number, arms = free_number(self._trials), self._plan.arms
        is_remade, names = number < len(self._trials), [arm.name for arm in arms]
        if is_remade and number and (before := arm_name(self._trials[number - 1])) in names:
            arms = arms[names.index(before) :] + arms
        arm = next(arm for arm in arms if self._plan.lacks(arm, [*self._trials.values()]))
        search = self._search(arm, number) if is_remade else self._searches[arm.name]
        trial = search.ask()
        params = {"variant": arm.variant, "seed": arm.graph.seed} | trial.params
        self._trials[number] = trial.with_(number=number, params=params)
        if is_remade:
            self._searches[arm.name] = self._search(arm)
        return self._trials[number]

    def tell(self, trial: Trial) -> None:
        self._trials[trial.number] = trial
        self._searches[arm_name(trial)].tell(self._own(arm_name(trial), trial.number)[-1])

    def _search(self, arm: Arm[Any], last: float = inf) -> Searching:
        return arm.search(self._own(arm.name, last), self._found)

    def _own(self, name: ArmName, last: float) -> list[Trial]:
        return own_trials(name, [self._trials[n] for n in sorted(self._trials) if n <= last])
