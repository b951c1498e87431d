"""What a worker does: compute stages, straight from and into the store."""

import socket
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name

from torch import distributed

from poseface.errors import DivergedError, InputError, PluginError, PrunedError
from poseface.plugins import naming_the_users_line
from poseface.training.precision import training_dtype
from poseface.training.settings import Precision
from poseface.training.worker import History, Worker
from posetune.errors import DamagedStageError, StudyError
from posetune.store.inputs import Inputs
from posetune.store.stages import StageRecord, StageStore
from posetune.store.studies import StudyStore
from posetune.store.watched import Watched
from posetune.study.reach import Code, code_of
from posetune.study.stage import Stage
from posetune.versions import versions


def require_storage(records: StudyStore) -> None:
    if not records.exists():
        raise InputError(
            f"The node {socket.gethostname()} cannot see {records.folder}. "
            "Nodes that share no disk need an s3:// storage."
        )


def compute_stages(stages: Sequence[Stage], records: StudyStore, worker: Worker) -> None:
    """Compute these stages, and their inputs, unless they are stored."""
    if not stages:
        return
    require_storage(records)
    store = StageStore(records.storage)
    for stage in worker.from_first(lambda: store.missing(stages)):
        require_code(stage.roots, stage.code)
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
            precision=precision_used(
                stage.settings.get("precision") if stage.epochs else None, worker
            ),
        )

        def report(history: History) -> None:
            store.note_progress(stage.key, record.model_copy(update={"history": history}))

        checkpoint = store.checkpoint(stage.key, record)
        checkpoint = Watched(checkpoint.url, checkpoint.endpoint, inputs.require_unchanged)
        worker = replace(worker, report=report, checkpoint=checkpoint)
        try:
            with naming_the_users_line():
                record.history = resolve_name(stage.function)(out, worker, **arguments) or []
        except PrunedError as pruned:
            if worker.rank == 0:
                record.seconds = time.time() - record.started
                report(pruned.history)
            raise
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


def precision_used(precision: Precision | None, worker: Worker) -> str:
    """`None` stands for work that does not train."""
    return str(training_dtype(precision or "float32", worker.device)).removeprefix("torch.")


def cross_validate(trial: Stage, records: StudyStore, worker: Worker) -> History:
    with Inputs(StageStore(records.storage)) as inputs, naming_the_users_line():
        arguments = inputs.resolve(trial.arguments)
        history: History = resolve_name(trial.function)(worker, **arguments)
    return history


def require_code(roots: frozenset[str], planned: Code) -> None:
    own = code_of(roots).files
    if files := [name for name in own | planned.files if own.get(name) != planned.files.get(name)]:
        raise StudyError(
            "A worker has other training code than the study was planned with, in "
            f"{', '.join(files)}. Either it was edited during the run, or the nodes have "
            "different versions of it."
        )
