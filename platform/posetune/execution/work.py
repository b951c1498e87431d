"""What a worker does: compute stages and run trials, straight from and into the store."""

import socket
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name

from poseface.errors import DivergedError, InputError
from poseface.location import Location
from poseface.stages.pose_trials import score_training_set
from poseface.stages.reconstruction import cross_validate
from poseface.stages.scoring import validate
from poseface.stages.stopping import has_converged
from poseface.stages.worker import History, Worker
from posetune.errors import StudyError
from posetune.store.inputs import Inputs
from posetune.store.stages import StageRecord, StageStore
from posetune.store.studies import StudyStore
from posetune.study.ablation.plan import AblationPlan, arm_of
from posetune.study.code import plugin_hash
from posetune.study.planning import AnyPlan
from posetune.study.poses.plan import PosePlan
from posetune.study.pruning import Bar
from posetune.study.stage import FUNCTIONS, Stage, code_hashes
from posetune.study.trial import Trial

_TRIAL_PROGRESS_EVERY_S = 5


def require_storage(records: StudyStore) -> None:
    if not records.exists():
        raise InputError(
            f"The node {socket.gethostname()} cannot see {records.folder}. "
            "Nodes that share no disk need an s3:// storage."
        )


def compute_stages(stages: Sequence[Stage], records: StudyStore, worker: Worker) -> None:
    """Compute these stages, and their inputs, unless they are stored."""
    require_storage(records)
    store = StageStore(records.storage)
    for stage in worker.from_first(lambda: store.missing(stages)):
        _require_code({stage.kind: stage.code, **stage.plugins})
        # Another study may have finished it meanwhile.
        if out := worker.from_first(partial(store.begin, stage)):
            try:
                _compute(stage, out, store, worker)
            except DivergedError as error:
                records.note_failure(stage.key, f"{stage.title}: {error}")
                raise


def _compute(stage: Stage, out: Location, store: StageStore, worker: Worker) -> None:
    with Inputs(store) as inputs:
        arguments = inputs.resolve(stage.arguments)
        record = StageRecord(
            title=stage.title, settings=stage.settings, inputs=inputs.attempts, started=time.time()
        )

        def report(history: History) -> None:
            store.note_progress(stage.key, record.model_copy(update={"history": history}))

        worker = replace(worker, report=report, checkpoint=store.checkpoint(stage.key, record))
        record.history = resolve_name(FUNCTIONS[stage.kind])(out, worker, **arguments) or []
        worker.wait_for_all()
        if worker.rank == 0:
            record.seconds, record.attempt = time.time() - record.started, out.name
            record.files = inputs.hashes(stage, out)
            store.publish(stage.key, record)
        worker.wait_for_all()


def run_trial(plan: AnyPlan, trial: Trial, bar: Bar, records: StudyStore, worker: Worker) -> None:
    """Cross-validate one trial, after computing any stages of its own, and store its record."""
    if isinstance(plan, AblationPlan):
        plan = plan.arm(arm_of(trial.params))
    _require_code(
        {k: v for k, v in plan.graph.code.items() if k in plan.TRAINING_KINDS or ":" in k}
    )
    started = reported = time.monotonic()
    if stages := plan.trial_stages(trial.params):
        compute_stages(stages, records, worker)

    def report(history: History) -> None:
        nonlocal reported
        if time.monotonic() - reported > _TRIAL_PROGRESS_EVERY_S:
            records.save(trial.with_(history=history))
            reported = time.monotonic()

    worker = replace(worker, checkpoint=records.checkpoint(trial.number))
    with Inputs(StageStore(records.storage)) as inputs:
        if isinstance(plan, PosePlan):
            arguments = inputs.resolve(plan.trial_arguments(trial.params))
            history, whole = score_training_set(worker, **arguments), True
        else:
            settings = plan.study.at(trial.params)
            own = settings.reconstruction
            arguments = inputs.resolve(plan.graph.trial_arguments(settings))
            if own.epochs:
                worker = replace(worker, report=report)
                history = cross_validate(
                    worker, **arguments, settings=own, give_up=bar.is_missed_by
                )
            else:
                history = validate(None, worker, **arguments)
            whole = has_converged(history, own.epochs, own.patience)
    if worker.rank == 0:
        state = "complete" if whole else "pruned"
        records.save(trial.with_(state=state, history=history, seconds=time.monotonic() - started))


def _require_code(planned: Mapping[str, str]) -> None:
    own = code_hashes()
    if any((own.get(name) or plugin_hash(name)) != code for name, code in planned.items()):
        raise StudyError(
            "A worker has other training code than the study was planned with. Either it was "
            "edited during the run, or the nodes have different versions of posetune."
        )
