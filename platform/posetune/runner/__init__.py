"""Runs a study from start to finish. Resuming is the same run: whatever is stored is skipped."""

from typing import Any

from poseface.errors import InputError
from poseface.location import Location
from posetune.errors import DamagedStageError, StudyError
from posetune.execution.rehearsal import rehearse
from posetune.progress import console, phase
from posetune.report.outputs import read_results
from posetune.runner.outputs import write_outputs
from posetune.runner.restoring import is_finished_as, restore
from posetune.runner.steps import Steps
from posetune.runner.work import LazyRay, Work
from posetune.store.activity import ActivityLog
from posetune.store.budget import Budget
from posetune.store.inputs import Inputs
from posetune.store.stages import StageStore
from posetune.store.studies import StudyStore
from posetune.study.plan import Plan
from posetune.study.planning import plan_of
from posetune.study.saved import STUDY_FILE, saved_study
from posetune.study.study import Study
from posetune.tracking.tracker import Tracker

_MOST_REPAIRS = 20


def run_study(study: Study[Any], storage: Location) -> dict[str, Any]:
    """Gives what it wrote to `results.json`."""
    records, plan = StudyStore(storage, study.settings.name), None
    # Everything that can refuse the study comes before the first write.
    try:
        plan = plan_of(study, fetch=True)
        records.refuse_changes(plan.definition())
    except InputError as error:
        if not is_finished_as(study := plan.study if plan else study, plan, records):
            raise
        restore(study, records, str(error))
    else:
        _run(plan, records)
    return read_results(records.folder)


def _run(plan: Plan, records: StudyStore) -> None:
    with LazyRay(plan, records) as ray:
        budget, surviving = Budget(plan, records), plan.surviving(records.failures())
        if budget.trials_left(surviving, records.trials()) or not records.exists():
            rehearse(plan)
            ray.cluster()
        with records.opened(plan.definition()) as study_id:
            budget.open()
            (records.folder / STUDY_FILE).write_bytes(saved_study(plan).encode())
            activity = ActivityLog(records.folder, plan)
            tracker = Tracker(plan.study, plan.sources, records, study_id)
            work = Work(plan, records, ray, activity, tracker)
            with activity.running(), tracker.following():
                for _ in range(_MOST_REPAIRS):
                    try:
                        return _attempt(work, ray, tracker)
                    except DamagedStageError as error:
                        console.print(f"{error} It will be computed again.")
                raise StudyError(f"{records.storage} keeps damaging what is written to it.")


def _attempt(work: Work, ray: LazyRay, tracker: Tracker) -> None:
    with Inputs(StageStore(work.records.storage)) as inputs:
        # Disconnecting ends every worker, so that none outlives an attempt that failed.
        with ray:
            finished = Steps(work, inputs).run()
        with phase("Writing the report"):
            write_outputs(finished, work, inputs, tracker)
