"""What a worker does: compute stages and run trials, straight from and into the store."""

import socket
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name
from typing import Any

from torch import distributed

from poseface.errors import DivergedError, InputError, PluginError
from poseface.plugins import naming_the_users_line
from poseface.training.precision import training_dtype
from poseface.training.settings import Precision
from poseface.training.stopping import has_converged
from poseface.training.worker import History, Worker
from posetune.errors import DamagedStageError, StudyError
from posetune.store.inputs import Inputs
from posetune.store.stages import StageRecord, StageStore
from posetune.store.studies import StudyStore
from posetune.store.watched import Watched
from posetune.study.plan import Plan
from posetune.study.pruning import Bar
from posetune.study.reach import Code, code_of
from posetune.study.stage import Stage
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
        _require_code(stage.roots, stage.code)
        # Another study may have finished it meanwhile.
        if out := worker.from_first(partial(store.begin, stage)):
            try:
                _compute(stage, Watched(out.url, out.endpoint), records, worker)
            except DivergedError as error:
                records.note_failure(stage.key, f"{stage.title}: {error}")
                raise
            except PluginError as error:
                raise PluginError(f"{error} (in the stage {stage.key})") from error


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
            with naming_the_users_line():
                record.history = resolve_name(stage.function)(out, worker, **arguments) or []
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


def run_trial(plan: Plan, trial: Trial, bar: Bar, records: StudyStore, worker: Worker) -> None:
    """Cross-validate one trial, after computing any stages of its own, and store its record."""
    _require_code(plan.training_roots, plan.training_code)
    started = reported = time.monotonic()
    arm = plan.arm_of(trial.params)
    if stages := arm.trial_stages(trial.params):
        compute_stages(stages, records, worker)

    def report(history: History) -> None:
        nonlocal reported
        if time.monotonic() - reported > _TRIAL_PROGRESS_EVERY_S:
            records.save(trial.with_(history=history))
            reported = time.monotonic()

    worker = replace(worker, checkpoint=records.checkpoint(trial.number), report=report)
    call = arm.trial(trial.params)
    history = cross_validate(call, records, worker, give_up=bar.is_missed_by)
    if worker.rank == 0:
        second = call.arguments["settings"] if "loss" in history[-1] else None
        is_cut_short = second and not has_converged(history, second.epochs, second.patience)
        trial = trial.with_(
            state="pruned" if is_cut_short and bar.is_missed_by(history) else "complete",
            history=history,
            seconds=time.monotonic() - started,
            versions=versions(),
            precision=_used(second and second.precision, worker),
        )
        records.save(trial)


def cross_validate(trial: Stage, records: StudyStore, worker: Worker, **more: Any) -> History:
    with Inputs(StageStore(records.storage)) as inputs, naming_the_users_line():
        arguments = inputs.resolve(trial.arguments)
        history: History = resolve_name(trial.function)(worker, **arguments, **more)
    return history


def _require_code(roots: frozenset[str], planned: Code) -> None:
    own = code_of(roots).files
    if files := [name for name in own | planned.files if own.get(name) != planned.files.get(name)]:
        raise StudyError(
            "A worker has other training code than the study was planned with, in "
            f"{', '.join(files)}. Either it was edited during the run, or the nodes have "
            "different versions of it."
        )
