"""Runs a search's trials with Ray Tune.

A trial that trains whole networks, or has several workers, runs on one of the warm Train runs, and
its Tune actor holds no CPU. A trial on cached features does too if enough runs are warm already.
Otherwise it runs inside the Tune actor, which is reused.
"""

import pickle
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.search import Searcher

from posetune.errors import StudyError
from posetune.execution.cluster import Cluster
from posetune.execution.connection import waiting_for
from posetune.execution.failures import Retries, is_out_of_gpu_memory
from posetune.execution.pool import Pool
from posetune.execution.trainable import Job, trainable
from posetune.execution.trials import attempt_trial
from posetune.store.budget import Budget
from posetune.store.stages import StageStore
from posetune.store.studies import StudyStore
from posetune.study.arm import Searching
from posetune.study.plan import Plan
from posetune.study.trial import Trial
from posetune.versions import versions

_NO_CPU = {"cpu": 0, "memory": 1e6}
"""Tune refuses a trial that asks for nothing at all."""
_FEWEST_WAVES = 4
_LOOK_AGAIN_AFTER_S = 1
"""Tune asks ten times a second for a trial that can start, and each answer reads the store."""


def run_search(
    plan: Plan,
    search: Searching,
    records: StudyStore,
    budget: Budget,
    cluster: Cluster,
    pool: Pool,
    on_change: Callable[[Trial], None],
) -> None:
    """Run trials until the budget is spent. `on_change` hears of each as it starts and ends."""
    searcher = _StoredSearch(plan, search, records, budget, on_change)
    at_once = plan.trials_left(records.trials())
    if cluster.resources.concurrency == "auto":
        # Trials that all start together would learn nothing from each other.
        at_once = min(
            at_once, max(plan.study.settings.search.random_trials, plan.trials // _FEWEST_WAVES)
        )
    whole = plan.trains_whole_networks
    allocation = (cluster.for_both if whole else cluster.for_reconstruction)(at_once)
    on_train = whole or allocation.workers > 1 or pool.is_ready_for(allocation)
    pool.prepare(allocation) if on_train else pool.keep(0)
    job = Job(
        pickle.dumps(partial(attempt_trial, plan, records)), allocation, on_train and pool.jobs
    )
    resources = _NO_CPU if on_train else {"cpu": allocation.cpus, "gpu": allocation.gpus}
    scratch = tempfile.TemporaryDirectory(prefix="posetune-", ignore_cleanup_errors=True)
    with scratch, waiting_for(allocation):
        tune.Tuner(
            tune.with_resources(tune.with_parameters(trainable, job=job), resources),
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


class _StoredSearch(Searcher):
    """Gives Tune the trials that an earlier run left unfinished, then new ones from Optuna.

    It also restarts a trial that lost its machine. Tune's own retries give up on an actor that died
    while it was being reused.
    """

    def __init__(
        self,
        plan: Plan,
        search: Searching,
        records: StudyStore,
        budget: Budget,
        on_change: Callable[[Trial], None],
    ) -> None:
        super().__init__()
        self._plan, self._records, self._on_change = plan, records, on_change
        self._search, self._budget, trials = search, budget, records.trials()
        self._waiting = [trial for trial in trials if trial.state == "running"]
        self._unasked = plan.undrawn(trials)
        self._has_one = any(trial.state == "complete" for trial in trials)
        self._running: dict[str, Trial] = {}
        self._retries, self._blocked_until = Retries(), 0.0
        self.stopped_by: Exception | None = None

    def suggest(self, trial_id: str) -> Any:
        if self.stopped_by or not (self._unasked or self._waiting or self._running):
            return Searcher.FINISHED
        if self._has_one and self._budget.is_over():
            return Searcher.FINISHED
        if time.monotonic() < self._blocked_until:
            return None
        if not (trial := self._next()):
            self._blocked_until = time.monotonic() + _LOOK_AGAIN_AFTER_S
            return None
        self._waiting.remove(trial)
        self._running[trial_id] = trial
        self._on_change(trial)
        return {"number": trial.number}

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        number, self._blocked_until = self._running.pop(trial_id).number, 0
        if result and result["stop"]:
            self.stopped_by = pickle.loads(bytes.fromhex(result["stop"]))
            return
        trial = self._records.trial(number)
        if trial.state == "running":
            if self._retries.allow(number, trial.epochs + trial.network_epochs):
                self._waiting.append(trial)
                return
            # Where other trials fit a GPU and this one never does, its own size is the cause.
            if trial.error and not (self._has_one and is_out_of_gpu_memory(trial.error)):
                self.stopped_by = StudyError(
                    f"Trial {number} keeps failing through no fault of its settings, and will run "
                    f"again when the study does. `posetune check` tries each node. {trial.error}"
                )
                return
            cause = trial.error or "Its process kept dying, perhaps out of memory."
            self._records.save(
                trial := trial.with_(state="failed", error=cause, versions=versions())
            )
        self._has_one |= trial.state == "complete"
        self._search.tell(trial)
        self._on_change(trial)

    def _next(self) -> Trial | None:
        """A trial waits rather than train a stage that a running trial is already training."""
        claimed = set[str]().union(*map(self._missing, self._running.values()))
        for trial in chain(tuple(self._waiting), self._drawn_ahead()):
            if not claimed or claimed.isdisjoint(self._missing(trial)):
                return trial
        return None

    def _drawn_ahead(self) -> Iterator[Trial]:
        """A trial that is drawn early learns from fewer others, unless it is one of the random."""
        random = self._plan.study.settings.search.random_trials
        while self._unasked and (
            len(self._waiting) <= len(self._running) or self._plan.trials - self._unasked < random
        ):
            self._unasked -= 1
            self._waiting.append(trial := self._search.ask())
            self._records.save(trial)
            yield trial

    def _missing(self, trial: Trial) -> set[str]:
        stages = self._plan.trial_stages(trial.params)
        return {stage.key for stage in StageStore(self._records.storage).missing(stages)}

    def save(self, checkpoint_path: str) -> None:
        """Tune's snapshots are never restored: the store holds everything."""

    def __getstate__(self) -> dict[str, Any]:
        """Nor is the pickle that Tune makes of itself."""
        return {}
