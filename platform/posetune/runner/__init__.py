"""Runs a study from start to finish. Resuming is the same run: whatever is stored is skipped."""

from typing import Any

from poseface.location import Location
from posetune.runner.ablation import AblationRun
from posetune.runner.poses import PoseRun
from posetune.runner.reconstruction import ReconstructionRun
from posetune.runner.run import LazyRay
from posetune.store.studies import StudyStore
from posetune.study.ablation.plan import AblationPlan
from posetune.study.planning import AnyPlan
from posetune.study.poses.plan import PosePlan


def run_study(plan: AnyPlan, storage: Location) -> dict[str, Any]:
    """Gives what it wrote to `results.json`."""
    records = StudyStore(storage, plan.study.settings.name)
    with LazyRay(plan.study.settings.resources) as ray:
        # Everything that can refuse the study comes before the first write.
        records.refuse_changes(plan.definition())
        if plan.surviving(records.failures()).trials_left(records.trials()) or not records.exists():
            plan.check_networks()
            ray.cluster()
        with records.opened(plan.definition()) as study_id:
            if isinstance(plan, PosePlan):
                return PoseRun(plan, records, study_id, ray).run()
            if isinstance(plan, AblationPlan):
                return AblationRun(plan, records, study_id, ray).run()
            return ReconstructionRun(plan, records, study_id, ray).run()
