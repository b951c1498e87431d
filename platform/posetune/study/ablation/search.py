"""One search for each variant and seed, behind the interface of one, so that Tune runs them all."""

from collections.abc import Sequence

from posetune.study.ablation.plan import AblationPlan, Arm, arm_of, own_trials
from posetune.study.pruning import Bar
from posetune.study.search import Search
from posetune.study.trial import Trial


class AblationSearch:
    def __init__(self, plan: AblationPlan, trials: Sequence[Trial]) -> None:
        self._plan, self._trials = plan, list(trials)
        arms = {*plan.arms, *(arm_of(trial.params) for trial in trials)}
        self._searches = {arm: Search(plan.arm(arm).study, own_trials(arm, trials)) for arm in arms}

    def ask(self) -> Trial:
        """Arm after arm, so that a warm worker keeps the features that it has loaded."""
        arm = next(arm for arm in self._plan.arms if self._plan.lacks(arm, self._trials))
        trial = self._searches[arm].ask()
        params = {"variant": arm.variant, "seed": arm.seed} | trial.params
        self._trials.append(trial.with_(number=len(self._trials), params=params))
        return self._trials[-1]

    def tell(self, trial: Trial) -> None:
        self._trials[trial.number] = trial
        arm: Arm = arm_of(trial.params)
        self._searches[arm].tell(own_trials(arm, self._trials[: trial.number + 1])[-1])

    def bar(self, trial: Trial) -> Bar:
        return self._searches[arm_of(trial.params)].bar(trial)
