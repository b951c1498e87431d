"""Checks a study against its data, and plans it. Nothing here trains, starts Ray or writes."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from poseface.data.audit.coverage import coverage
from poseface.plugins import look_in_working_folder
from posetune.study import reach
from posetune.study.ablation.schema import Ablation
from posetune.study.data import open_data
from posetune.study.file import load_study
from posetune.study.frontal.checks import frontal_arms
from posetune.study.frontal.frozen_route import or_frozen
from posetune.study.idle import refuse_idle_search, varying_what_matters
from posetune.study.outer import outer_graphs
from posetune.study.pinning import pin
from posetune.study.plan import Plan
from posetune.study.poses.checks import pose_arms
from posetune.study.poses.schema import PoseStudySettings
from posetune.study.sizing import Sizes
from posetune.study.study import Study


def plan_study(study: str, overrides: Iterable[str]) -> Plan:
    return plan_of(load_study(study, overrides))


def plan_of(study: Study[Any], fetch: bool = False) -> Plan:
    """Pretrained weights that this machine lacks are fetched only if `fetch` is set."""
    reach.forget()
    look_in_working_folder()
    study = or_frozen(study)
    named: dict[str, Study[Any]] = study.variants if isinstance(study, Ablation) else {"": study}
    studies, settings = list(named.values()), study.settings
    pins, data = pin(studies, fetch), open_data(settings)
    make_arms = pose_arms if isinstance(settings, PoseStudySettings) else frontal_arms
    arms, division = make_arms(studies, data, pins)
    variants = {name: replace(arm, variant=name) for name, arm in zip(named, arms, strict=True)}
    if isinstance(study, Ablation):
        variants, seeds = varying_what_matters(study, variants), study.seeds
    else:
        refuse_idle_search(variants[""])
        seeds = 1
    seeded = [arm.with_seed(settings.seed + n) for n in range(seeds) for arm in variants.values()]
    audit = coverage(data.labels) | division.summary()
    outer = outer_graphs(seeded, data, division)
    plan = Plan(
        study, variants, tuple(seeded), data.sources, audit, Sizes.of(data, division.split), outer
    )
    assert plan.training_code  # Code that is missing is refused now.
    return plan
