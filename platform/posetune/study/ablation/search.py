"""One search for each variant and seed, behind the interface of one, so that Tune runs them all."""

from collections.abc import Sequence
from math import inf

from posetune.study.ablation.plan import AblationPlan, Arm, arm_of, own_trials
from posetune.study.pruning import Bar
from posetune.study.search import Search
from posetune.study.trial import Trial, free_number


class AblationSearch:
    def __init__(self, plan: AblationPlan, trials: Sequence[Trial]) -> None:
        self._plan, self._trials = plan, {trial.number: trial for trial in trials}
        arms = {*plan.arms, *(arm_of(trial.params) for trial in trials)}
        self._searches = {arm: self._search(arm) for arm in arms}
        self._bars: dict[int, Bar] = {}

    def ask(self) -> Trial:
        """Arm after arm, so that a warm worker keeps the features that it has loaded.

        A trial whose record was deleted is drawn from what was known when it was first drawn.
        """
        number, arms = free_number(self._trials), self._plan.arms
        is_remade = number < len(self._trials)
        if is_remade and number and (before := arm_of(self._trials[number - 1].params)) in arms:
            arms = arms[arms.index(before) :] + arms
        arm = next(arm for arm in arms if self._plan.lacks(arm, [*self._trials.values()]))
        search = self._search(arm, number) if is_remade else self._searches[arm]
        trial = search.ask()
        params = {"variant": arm.variant, "seed": arm.seed} | trial.params
        self._trials[number] = trial.with_(number=number, params=params)
        if is_remade:
            self._bars[number], self._searches[arm] = search.bar(trial), self._search(arm)
        return self._trials[number]

    def tell(self, trial: Trial) -> None:
        self._trials[trial.number] = trial
        arm = arm_of(trial.params)
        self._searches[arm].tell(self._own(arm, trial.number)[-1])

    def bar(self, trial: Trial) -> Bar:
        return self._bars.get(trial.number) or self._searches[arm_of(trial.params)].bar(trial)

    def _search(self, arm: Arm, last: float = inf) -> Search:
        return Search(self._plan.arm(arm).study, self._own(arm, last))

    def _own(self, arm: Arm, last: float) -> list[Trial]:
        return own_trials(arm, [self._trials[n] for n in sorted(self._trials) if n <= last])
