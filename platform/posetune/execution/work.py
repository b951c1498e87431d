"""What a worker does: compute stages and run trials, straight from and into the store."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pkgutil import resolve_name

from poseface.stages.reconstruction import cross_validate
from poseface.stages.stopping import has_converged
from poseface.stages.worker import History, Worker
from posetune.errors import StudyError
from posetune.store.stages import StageRecord, StageStore
from posetune.store.studies import StudyStore
from posetune.study.plan import Plan
from posetune.study.pruning import Bar
from posetune.study.stage import FUNCTIONS, Stage, code_hashes, resolve
from posetune.study.trial import Trial

_TRIAL_PROGRESS_EVERY_S = 5


def compute_stages(stages: Sequence[Stage], store: StageStore, worker: Worker) -> None:
    """Compute these stages, and their inputs, unless they are stored."""
    for stage in worker.from_first(lambda: store.missing(stages)):
        _compute(stage, store, worker)


def _compute(stage: Stage, store: StageStore, worker: Worker) -> None:
    _require_code(stage.kind, stage.code)
    out = worker.from_first(lambda: store.new_attempt(stage))
    started = time.time()

    def report(history: History) -> None:
        store.note_progress(stage, StageRecord(history=history, started=started))

    function = resolve_name(FUNCTIONS[stage.kind])
    worker = replace(worker, report=report, checkpoint=store.checkpoint(stage))
    history = function(out, worker, **resolve(stage.arguments, store.output)) or []
    worker.wait_for_all()
    seconds = time.time() - started
    record = StageRecord(history=history, started=started, seconds=seconds, attempt=out.name)
    worker.from_first(lambda: store.publish(stage, record))


def run_trial(plan: Plan, trial: Trial, bar: Bar, records: StudyStore, worker: Worker) -> None:
    """Cross-validate one trial, after training any trunks of its own, and store its record."""
    _require_code("refit", plan.graph.code["refit"])
    settings, stages = plan.study.at(trial.params), StageStore(records.storage)
    started = reported = time.monotonic()
    if plan.study.searches_embedding:
        compute_stages(plan.graph.fold_features(settings.embedding), stages, worker)

    def report(history: History) -> None:
        nonlocal reported
        if time.monotonic() - reported > _TRIAL_PROGRESS_EVERY_S:
            records.save(trial.with_(history=history))
            reported = time.monotonic()

    history = cross_validate(
        replace(worker, report=report, checkpoint=records.checkpoint(trial.number)),
        **resolve(plan.graph.trial_arguments(settings.embedding), stages.output),
        settings=settings.reconstruction,
        give_up=bar.is_missed_by,
    )
    if worker.rank == 0:
        done = has_converged(
            history, settings.reconstruction.epochs, settings.reconstruction.patience
        )
        state = "complete" if done else "pruned"
        records.save(trial.with_(state=state, history=history, seconds=time.monotonic() - started))


def _require_code(kind: str, planned: str) -> None:
    if code_hashes()[kind] != planned:
        raise StudyError(
            "A worker has other training code than the study was planned with. Either it was "
            "edited during the run, or the nodes have different versions of posetune."
        )
