"""From a study's file to its plan, whichever kind of study it is."""

from collections.abc import Iterable

from posetune.study.file import load_study
from posetune.study.plan import Plan, make_plan
from posetune.study.poses.plan import PosePlan, make_pose_plan
from posetune.study.poses.schema import PoseStudy

AnyPlan = Plan | PosePlan


def plan_study(study: str, overrides: Iterable[str]) -> AnyPlan:
    loaded = load_study(study, overrides)
    return make_pose_plan(loaded) if isinstance(loaded, PoseStudy) else make_plan(loaded)
