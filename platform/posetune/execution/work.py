"""What a worker does: compute stages and run trials, straight from and into the store."""

import socket
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name

from poseface.stages.pose_trials import score_training_set
from poseface.stages.reconstruction import cross_validate
from poseface.stages.scoring import validate
from torch import distributed

from poseface.errors import DivergedError, InputError
from poseface.evaluation.scores import has_collapsed
from poseface.training.precision import training_dtype
from poseface.training.settings import Precision
from poseface.training.stopping import best_epoch, has_converged
from poseface.training.worker import History, Worker
from posetune.errors import DamagedStageError, StudyError
from posetune.store.inputs import Inputs
from posetune.store.stages import StageRecord, StageStore
from posetune.store.studies import StudyStore
from posetune.store.watched import Watched
from posetune.study.ablation.plan import AblationPlan, arm_of
from posetune.study.code import plugin_hash
from posetune.study.planning import AnyPlan
from posetune.study.poses.plan import PosePlan
from posetune.study.pruning import Bar
from posetune.study.stage import FUNCTIONS, Stage, code_hashes
from posetune.study.trial import Trial
from posetune.versions import versions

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
                _compute(stage, Watched(out.url, out.endpoint), records, worker)
            except DivergedError as error:
                records.note_failure(stage.key, f"{stage.title}: {error}")
                raise


def _compute(stage: Stage, out: Watched, records: StudyStore, worker: Worker) -> None:
    with Inputs(store := StageStore(records.storage)) as inputs:
        arguments = inputs.resolve(stage.arguments)
        record = StageRecord(
            title=stage.title,
            settings=stage.settings,
            inputs=inputs.attempts,
            started=time.time(),
            versions=versions(),
            precision=_used(stage.settings.get("precision") if stage.epochs else None, worker),
        )

        def report(history: History) -> None:
            store.note_progress(stage.key, record.model_copy(update={"history": history}))

        checkpoint = store.checkpoint(stage.key, record)
        checkpoint = Watched(checkpoint.url, checkpoint.endpoint, inputs.require_unchanged)
        worker = replace(worker, report=report, checkpoint=checkpoint)
        try:
            record.history = resolve_name(FUNCTIONS[stage.kind])(out, worker, **arguments) or []
        except Exception:
            inputs.require_unchanged()  # Then that is the cause, and the stage has not failed.
            raise
        inputs.require_unchanged()
        written = _written_by_all(out, worker)
        if worker.rank == 0:
            record.seconds, record.attempt = time.time() - record.started, out.name
            require_storage(records)
            record.files = inputs.hashes(stage, out) if out.exists() else {}
            if not written <= {(out / name).url for name in record.files}:
                out.delete()
                raise DamagedStageError(f"The stage '{stage.title}' lost files as it was written.")
            store.publish(stage.key, record)
        worker.wait_for_all()


def _written_by_all(out: Watched, worker: Worker) -> set[str]:
    """The files that the attempt must hold. It waits for every worker."""
    every = [(out.written, out.deleted)] * worker.world_size
    if worker.world_size > 1:
        distributed.all_gather_object(every, every[0])
    written, deleted = (set[str]().union(*each) for each in zip(*every, strict=True))
    return written - deleted


def _used(precision: Precision | None, worker: Worker) -> str:
    """`None` stands for work that does not train."""
    return str(training_dtype(precision or "float32", worker.device)).removeprefix("torch.")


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
            trained = arguments["reconstruction"] if len(history) > 2 else None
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
            trained = own if own.epochs else None
    if worker.rank == 0:
        state = "complete" if whole else "pruned"
        if has_collapsed(history[best_epoch(history)]["score"]):
            state, trial = "failed", trial.with_(error="It gives everyone the same embedding.")
        trial = trial.with_(
            versions=versions(), precision=_used(trained and trained.precision, worker)
        )
        records.save(trial.with_(state=state, history=history, seconds=time.monotonic() - started))


def _require_code(planned: Mapping[str, str]) -> None:
    own = code_hashes()
    if any((own.get(name) or plugin_hash(name)) != code for name, code in planned.items()):
        raise StudyError(
            "A worker has other training code than the study was planned with. Either it was "
            "edited during the run, or the nodes have different versions of posetune."
        )
