"""Runs a search's trials with Ray Tune.

A one-worker trial on cached features takes a second or two, so it runs inside a warm, reused Tune
actor. A trial with its own trunks or several workers gets a Ray Train run; its actor then holds no
CPU, and no more trials start than there is room for their workers, so none waits on another.
"""

import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.search import Searcher

from poseface.errors import InputError
from posetune.errors import DamagedStageError, StudyError, describe
from posetune.execution.cluster import Allocation, Cluster
from posetune.execution.connection import waiting_for
from posetune.store.stages import StageStore
from posetune.store.studies import StudyStore
from posetune.study.arm import Searching
from posetune.study.plan import Plan
from posetune.study.pruning import Bar
from posetune.study.trial import Trial
from posetune.versions import versions

_NO_CPU = {"cpu": 0, "memory": 1e6}
"""Tune refuses a trial that asks for nothing at all."""
_RESTARTS_OF_A_DEAD_ACTOR = 2
_FEWEST_WAVES = 4
_NOT_THE_TRIALS_FAULT = (InputError, DamagedStageError, StudyError, OSError)


def run_search(
    plan: Plan,
    search: Searching,
    records: StudyStore,
    cluster: Cluster,
    on_change: Callable[[Trial], None],
) -> None:
    """Run trials until the budget is spent. `on_change` hears of each as it starts and ends."""
    searcher = _StoredSearch(plan, search, records, on_change)
    at_once = searcher.left
    if cluster.resources.concurrency == "auto":
        # Trials that all start together would learn nothing from each other, and none be pruned.
        at_once = min(
            at_once, max(plan.study.settings.search.random_trials, plan.trials // _FEWEST_WAVES)
        )
    own_trunks = plan.trains_whole_networks
    allocation = (cluster.for_both if own_trunks else cluster.for_reconstruction)(at_once)
    job = _Job(plan, records, allocation, on_train=own_trunks or allocation.workers > 1)
    resources = _NO_CPU if job.on_train else {"cpu": allocation.cpus, "gpu": allocation.gpus}
    scratch = tempfile.TemporaryDirectory(prefix="posetune-", ignore_cleanup_errors=True)
    with scratch, waiting_for(allocation):
        tune.Tuner(
            tune.with_resources(tune.with_parameters(_trainable, job=job), resources),
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                num_samples=-1,
                max_concurrent_trials=allocation.concurrency,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name=Path(scratch.name).name,
                storage_path=scratch.name,
                verbose=0,
                # In a notebook, the default one would clear the cell, even when silent.
                progress_reporter=tune.CLIReporter(),
            ),
        ).fit()
    if searcher.stopped_by:
        raise searcher.stopped_by


@dataclass(frozen=True)
class _Job:
    plan: Plan
    records: StudyStore
    allocation: Allocation
    on_train: bool


def _trainable(config: dict[str, Any], job: _Job) -> dict[str, Any]:
    try:
        _run(config["number"], Bar(*config["bar"]), job)
    except _NOT_THE_TRIALS_FAULT as error:
        # It stays unfinished, and runs again when the study resumes.
        kind = next(n for n, kind in enumerate(_NOT_THE_TRIALS_FAULT) if isinstance(error, kind))
        return {"stop": str(error), "kind": kind}
    # Whatever its verbosity, Tune prints a line for a trial whose result holds no value.
    return {"stop": ""}


def _run(number: int, bar: Bar, job: _Job) -> None:
    # Imported here, so that a driver whose trunks are stored starts its search without torch.
    import torch

    from poseface.training.worker import Worker
    from posetune.execution.work import require_storage, run_trial

    require_storage(job.records)
    trial = job.records.trial(number)
    work = partial(run_trial, job.plan, trial, bar, job.records)
    try:
        if job.on_train:
            from posetune.execution.train import run_on_train

            run_on_train(work, job.allocation)
        else:
            torch.set_num_threads(job.allocation.cpus)
            work(Worker(device=torch.device("cuda" if job.allocation.gpus else "cpu")))
    except _NOT_THE_TRIALS_FAULT:
        raise
    except Exception as error:
        job.records.save(_failed(job.records.trial(number), describe(error)))


def _failed(trial: Trial, error: str) -> Trial:
    return trial.with_(state="failed", error=error, versions=versions())


class _StoredSearch(Searcher):
    """Gives Tune the trials that an earlier run left unfinished, then new ones from Optuna.

    It also restarts a trial whose actor died. Tune's own retries give up on one that died while it
    was being reused.
    """

    def __init__(
        self,
        plan: Plan,
        search: Searching,
        records: StudyStore,
        on_change: Callable[[Trial], None],
    ) -> None:
        super().__init__()
        self._plan, self._records, self._on_change = plan, records, on_change
        self._search, trials = search, records.trials()
        self._waiting = [trial for trial in trials if trial.state == "running"]
        self._unasked = plan.undrawn(trials)
        self._running: dict[str, Trial] = {}
        self._deaths = Counter[int]()
        self.left = len(self._waiting) + self._unasked
        self.stopped_by: Exception | None = None

    def suggest(self, trial_id: str) -> Any:
        if self.stopped_by or not (self._unasked or self._waiting or self._running):
            return Searcher.FINISHED
        trial = next(filter(self._can_start, self._waiting), None)
        if trial is None and self._unasked and len(self._waiting) <= len(self._running):
            self._unasked -= 1
            self._waiting.append(self._search.ask())
            self._records.save(self._waiting[-1])
            return self.suggest(trial_id)
        if trial is None:
            return None
        self._waiting.remove(trial)
        self._running[trial_id] = trial
        self._on_change(trial)
        bar = self._search.bar(trial)
        return {"number": trial.number, "bar": (bar.medians, bar.from_epoch)}

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        number = self._running.pop(trial_id).number
        if result and "kind" in result:
            self.stopped_by = _NOT_THE_TRIALS_FAULT[result["kind"]](result["stop"])
            return
        trial = self._records.trial(number)
        if trial.state == "running":
            self._deaths[number] += 1
            if self._deaths[number] <= _RESTARTS_OF_A_DEAD_ACTOR:
                self._waiting.append(trial)
                return
            trial = _failed(trial, "Its process kept dying, perhaps out of memory.")
            self._records.save(trial)
        self._search.tell(trial)
        self._on_change(trial)

    def _can_start(self, trial: Trial) -> bool:
        """A trial waits rather than train a stage that a running trial is already training."""
        claimed = (self._missing(other) for other in self._running.values())
        return self._missing(trial).isdisjoint(set().union(*claimed))

    def _missing(self, trial: Trial) -> set[str]:
        stages = self._plan.trial_stages(trial.params)
        return {stage.key for stage in StageStore(self._records.storage).missing(stages)}

    def save(self, checkpoint_path: str) -> None:
        """Tune's snapshots are never restored: the store holds everything."""

    def __getstate__(self) -> dict[str, Any]:
        """Nor is the pickle that Tune makes of itself."""
        return {}
