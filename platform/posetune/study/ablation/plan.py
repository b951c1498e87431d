"""Plans an ablation. An *arm* is one variant with one seed, and is planned as a study is."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple, Self

from poseface.errors import InputError
from posetune.study.ablation.schema import Ablation
from posetune.study.base_plan import BasePlan
from posetune.study.networks import check_networks
from posetune.study.plan import Plan, make_plans
from posetune.study.space import Params
from posetune.study.stage import Stage, with_inputs
from posetune.study.trial import Trial


class Arm(NamedTuple):
    variant: str
    seed: int


def arm_of(params: Params) -> Arm:
    return Arm(str(params["variant"]), int(params["seed"]))


def own_trials(arm: Arm, trials: Sequence[Trial]) -> list[Trial]:
    """As the arm's own search knows them: numbered from 0, with only the searched settings."""
    own = (trial for trial in trials if arm_of(trial.params) == arm)
    return [
        trial.with_(number=number, params={k: v for k, v in trial.params.items() if "." in k})
        for number, trial in enumerate(own)
    ]


def first_failure(stages: Sequence[Stage], failures: Mapping[str, str]) -> str | None:
    """Why these stages cannot be computed, given the errors of those that diverged, by key."""
    return next((failures[s.key] for s in with_inputs(stages) if s.key in failures), None)


@dataclass(frozen=True)
class AblationPlan(BasePlan):
    study: Ablation
    variants: dict[str, Plan]
    arms: tuple[Arm, ...]
    """Those that are still to be run or reported."""

    DECIDE_A_TRIAL = (*Plan.DECIDE_A_TRIAL, "ablation.variant.")
    TRAINING_KINDS = Plan.TRAINING_KINDS

    def arm(self, arm: Arm) -> Plan:
        """Only training and the search take the arm's seed. The split is everyone's."""
        plan = self.variants[arm.variant]
        study = replace(
            plan.study, settings=plan.study.settings.model_copy(update={"seed": arm.seed})
        )
        return replace(plan, study=study, graph=replace(plan.graph, seed=arm.seed))

    @property
    def trials(self) -> int:
        return sum(self.variants[arm.variant].trials for arm in self.arms)

    @property
    def trains_whole_networks(self) -> bool:
        return any(plan.trains_whole_networks for plan in self.variants.values())

    def surviving(self, failures: Mapping[str, str]) -> Self:
        arms = (a for a in self.arms if not first_failure(self.arm(a).before_search(), failures))
        return replace(self, arms=tuple(arms))

    def lacks(self, arm: Arm, trials: Sequence[Trial]) -> int:
        drawn = sum(arm_of(trial.params) == arm for trial in trials)
        return max(0, self.variants[arm.variant].trials - drawn)

    def undrawn(self, trials: Sequence[Trial]) -> int:
        return sum(self.lacks(arm, trials) for arm in self.arms)

    def before_search(self) -> list[Stage]:
        stages = (stage for arm in self.arms for stage in self.arm(arm).before_search())
        return list({stage.key: stage for stage in stages}.values())

    def trial_stages(self, params: Params) -> list[Stage]:
        return self.arm(arm_of(params)).trial_stages(params)

    def users(self) -> dict[str, list[Arm]]:
        """The arms that need each stage before the search."""
        users = defaultdict(list)
        for arm in self.arms:
            for stage in with_inputs(self.arm(arm).before_search()):
                users[stage.key].append(arm)
        return dict(users)

    def summary(self) -> dict[str, Any]:
        trunks = [stage for stage in with_inputs(self.before_search()) if stage.kind == "embedding"]
        folds, users = sum(bool(stage.arguments["validation"]) for stage in trunks), self.users()
        unshared = sum(len(users[stage.key]) for stage in trunks)
        return {
            "variants": {name: self.study.changes(name) for name in self.variants},
            "seeds": self.study.seeds,
            "baseline": self.study.baseline,
            "trunks": {"shared": len(trunks) - folds, "folds": folds, "unshared": unshared},
        }

    def check_networks(self, timm: bool = True) -> None:
        check_networks(self.study.variants.values(), timm)


def make_ablation_plan(study: Ablation) -> AblationPlan:
    plans = dict(zip(study.variants, make_plans(list(study.variants.values())), strict=True))
    for first, second in combinations(plans, 2):
        _refuse_twins(first, second, plans)
    seeds = range(study.settings.seed, study.settings.seed + study.seeds)
    arms = tuple(Arm(variant, seed) for seed in seeds for variant in plans)
    common = plans[study.baseline]
    return AblationPlan(study, common.graph, common.sources, common.audit, plans, arms)


def _refuse_twins(first: str, second: str, plans: dict[str, Plan]) -> None:
    """Two variants that would train alike would be called equivalent, which would mean nothing."""
    one, other = (plans[name].study.flat() for name in (first, second))
    differing = {key for key in one if one[key] != other[key]}
    if not differing:
        raise InputError(f"The variants {first} and {second} have the same settings.")
    if differing <= plans[first].idle_losses & plans[second].idle_losses:
        keys = sorted(differing)
        what = " or ".join(key.removeprefix("embedding.lambda_") for key in keys)
        raise InputError(
            f"The variants {first} and {second} differ only in {' and '.join(keys)}, but the "
            f"training faces have no {what} labels that vary. Use data that has, or synthesis."
        )
