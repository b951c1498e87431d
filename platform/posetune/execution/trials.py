"""What a worker does with a trial: train it, ask whether to go on, and store its record."""

import time
from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean
from typing import TYPE_CHECKING, Any

from poseface.errors import PrunedError
from poseface.evaluation.scores import objective
from poseface.training.worker import History, Worker
from posetune.errors import describe
from posetune.execution import work
from posetune.execution.failures import STOPS_THE_STUDY, is_the_machines
from posetune.store.budget import ended_by
from posetune.store.stages import StageStore
from posetune.store.studies import StudyStore
from posetune.study.plan import Plan
from posetune.study.search.settings import SearchSettings
from posetune.study.stage import Stage
from posetune.study.trial import Trial
from posetune.versions import versions

if TYPE_CHECKING:
    from posetune.study.search.pruning import Judge

_SAVE_EVERY_S = 2
_READ_RIVALS_EVERY_S = 2
_MOST_RIVALS = 50

_ended: dict[tuple[str, int, int], Trial] = {}
"""By the study's id, the outer fold and the number. A warm worker reads each once."""


def attempt_trial(plan: Plan, records: StudyStore, number: int, worker: Worker) -> None:
    """A failure of the machine leaves the trial unfinished, and is raised to end this process."""
    work.require_storage(records)
    try:
        _Run(plan, records.trial(number).with_(error=None), records, worker).finish()
    except STOPS_THE_STUDY:
        raise
    except Exception as error:
        # An index out of range breaks a GPU's process too, but is the trial's own doing.
        is_own = not is_the_machines(error) or "device-side assert" in str(error)
        if (trial := records.trial(number)).state == "running":
            state = "failed" if is_own else "running"
            records.save(trial.with_(state=state, error=describe(error), versions=versions()))
        if is_the_machines(error) or worker.world_size > 1:
            raise


class _Run:
    def __init__(self, plan: Plan, trial: Trial, records: StudyStore, worker: Worker) -> None:
        self._trial, self._records, self._worker = trial, records, worker
        self._plan, self._arm = plan, plan.arm_of(trial.params)
        self._store, self._referee = StageStore(records.storage), _Referee(plan, records, trial)
        self._started = self._saved = time.monotonic()

    def finish(self) -> None:
        """Cross-validate the trial, after computing any stages of its own."""
        work.require_code(self._plan.training_roots, self._plan.training_code)
        arm, params, worker = self._arm, self._trial.params, self._worker
        call, state = arm.trial(params), "complete"
        try:
            work.compute_stages(arm.cost_stages(params), self._records, worker)
            if races := arm.races_networks:
                self._train_networks([fold.first_stage for fold in call.arguments["folds"]])
            work.compute_stages(arm.trial_stages(params), self._records, worker)
            own = replace(
                worker,
                checkpoint=self._records.checkpoint(self._trial.number),
                report=lambda history: self._note(history=history),
                is_pruned=lambda history: (
                    not races and self._referee.prunes(self._trial.with_(history=history).curve)
                ),
            )
            history = work.cross_validate(call, self._records, own)
        except PrunedError as pruned:
            state, history = "pruned", pruned.history
        if worker.rank == 0:
            second = call.arguments["settings"] if "loss" in history[-1] else None
            trial = self._trial.with_(
                state=state,
                history=history,
                seconds=time.monotonic() - self._started,
                versions=versions(),
                precision=work.precision_used(second and second.precision, worker),
            )
            self._records.save(trial.with_(cost=self._cost(trial)))

    def _train_networks(self, networks: list[Stage]) -> None:
        """Fold after fold. The pruner sees each epoch of the first, and then the mean so far.

        A fold is as many steps as the longest training that is searched, so that trials of any
        length are compared at the same share of their training.
        """
        steps, ends = self._arm.most_epochs, list[float]()
        # Networks that are all stored cost nothing more, so there is nothing to save.
        is_free = self._worker.from_first(lambda: not self._store.missing(networks))
        curve: dict[int, float] = {}

        def follow(history: History) -> None:
            epochs = networks[0].epochs
            if not ends:
                scored = (record for record in history[1:] if "score" in record)
                curve.update({r["epoch"] * steps // epochs: objective(r["score"]) for r in scored})
            self._note(
                network_curve=dict(curve), network_epochs=len(ends) * epochs + len(history) - 1
            )

        def is_pruned(history: History) -> bool:
            follow(history)
            return "score" in history[-1] and not is_free and self._referee.prunes(curve)

        for network in networks:
            work.compute_stages(network.inputs, self._records, self._worker)
            try:
                work.compute_stages(
                    [network], self._records, replace(self._worker, is_pruned=is_pruned)
                )
                record = self._store.record(network.key)
                follow(history := record.history if record else [{}])
                if "score" not in history[-1]:  # It saw nobody of the target, and has no curve.
                    continue
                ends.append(objective(history[-1]["score"]))
                curve[len(ends) * steps] = fmean(ends)
                self._note(network_curve=dict(curve))
                if not (is_free or network is networks[-1]) and self._worker.from_first(
                    lambda: self._referee.prunes(curve)
                ):
                    raise PrunedError(history)
            except PrunedError as pruned:
                raise PrunedError([{"epoch": 0, "score": pruned.history[-1]["score"]}]) from None

    def _note(self, **progress: Any) -> None:
        self._trial = self._trial.with_(**progress)
        if self._worker.rank == 0 and time.monotonic() - self._saved > _SAVE_EVERY_S:
            self._records.save(self._trial)
            self._saved = time.monotonic()

    def _cost(self, trial: Trial) -> float | None:
        if (cost := self._arm.study.cost) == "epochs":
            return trial.epochs + trial.network_epochs
        stages = self._arm.cost_stages(trial.params)
        record = self._store.record(stages[0].key) if stages else None
        return record.history[0][str(cost)] if record else None


class _Referee:
    """Keeps the pruner's view of the other trials fresh, and heeds the end of the search."""

    def __init__(self, plan: Plan, records: StudyStore, trial: Trial) -> None:
        self._plan, self._records, self._trial = plan, records, trial
        self._settings: SearchSettings | None = plan.arm_of(trial.params).pruning
        self._judge: Judge | None = None
        self._read_at: float | None = None
        self._is_over, self._judged = False, 0

    def prunes(self, curve: Mapping[int, float]) -> bool:
        if self._read_at is None or time.monotonic() - self._read_at > _READ_RIVALS_EVERY_S:
            self._read()
        after, self._judged = self._judged, max(curve, default=0)
        return self._is_over or bool(self._judge and self._judge.prunes(curve, after))

    def _read(self) -> None:
        is_ended = bool(ended_by(self._records))
        rivals = self._rivals() if self._settings or is_ended else []
        self._is_over = is_ended and any(rival.state == "complete" for rival in rivals)
        # The first trial is the starting settings, which every study must know the worth of.
        if self._settings and rivals:
            from posetune.study.search.pruning import Judge

            self._judge = Judge(self._settings, rivals)
        self._read_at = time.monotonic()

    def _rivals(self) -> list[Trial]:
        """The latest trials of the same search that were drawn before this one."""
        found, records = list[Trial](), self._records
        study, arm = (records.id(), records.outer_fold), self._plan.name_of(self._trial)
        for number in reversed(range(self._trial.number)):
            rival = _ended.get((*study, number)) or records.trial(number)
            if rival.state != "running":
                _ended[*study, number] = rival
            if rival.state != "failed" and self._plan.name_of(rival) == arm:
                found.append(rival)
            if len(found) == _MOST_RIVALS:
                break
        return found[::-1]
