"""From a study's file to its plan, whichever kind of study it is."""

from collections.abc import Iterable

from posetune.study.ablation.plan import AblationPlan, make_ablation_plan
from posetune.study.ablation.schema import Ablation
from posetune.study.file import AnyStudy, load_study
from posetune.study.plan import Plan, make_plan
from posetune.study.poses.plan import PosePlan, make_pose_plan
from posetune.study.poses.schema import PoseStudy

AnyPlan = Plan | PosePlan | AblationPlan


def plan_study(study: str, overrides: Iterable[str]) -> AnyPlan:
    return plan_of(load_study(study, overrides))


def plan_of(loaded: AnyStudy) -> AnyPlan:
    if isinstance(loaded, Ablation):
        return make_ablation_plan(loaded)
    return make_pose_plan(loaded) if isinstance(loaded, PoseStudy) else make_plan(loaded)
