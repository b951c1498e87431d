"""Gets stages and trials computed, while the terminal, the activity record and MLflow follow."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from copy import copy
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Self

from poseface.errors import DivergedError, InputError
from posetune.background import every
from posetune.errors import StudyError, describe
from posetune.execution.cluster import Allocation, Cluster
from posetune.execution.connection import connect
from posetune.execution.expected import fitted
from posetune.progress import phase
from posetune.store.activity import ActivityLog
from posetune.store.budget import Budget
from posetune.store.inputs import share
from posetune.store.stages import StageStore
from posetune.store.studies import StudyStore
from posetune.study.arm import Searching
from posetune.study.plan import Plan
from posetune.study.space import Params
from posetune.study.stage import Stage, with_inputs
from posetune.study.trial import Trial
from posetune.tracking.tracker import Tracker

if TYPE_CHECKING:
    from posetune.execution.pool import Pool

_LOOK_AT_PROGRESS_EVERY_S = 1


class LazyRay(ExitStack):
    """Connects when first needed, so that a finished study never starts Ray."""

    def __init__(self, plan: Plan, records: StudyStore) -> None:
        super().__init__()
        self._plan, self._records = plan, records
        self._cluster: Cluster | None = None
        self._pool: Pool | None = None

    def cluster(self) -> Cluster:
        if self._cluster is None:
            with phase("Connecting to Ray"):
                cluster = self.enter_context(connect(self._plan.study.settings.resources))
            self._cluster = fitted(cluster, self._plan, self._records)
            self.callback(setattr, self, "_cluster", None)
        return self._cluster

    def pool(self) -> Pool:
        if self._pool is None:
            self.cluster()
            from posetune.execution.pool import Pool  # Ray must not be loaded before it is private.

            self._pool = self.enter_context(Pool())
            self.callback(setattr, self, "_pool", None)
        return self._pool


class Work:
    def __init__(
        self,
        plan: Plan,
        records: StudyStore,
        ray: LazyRay,
        activity: ActivityLog,
        tracker: Tracker | None,
    ) -> None:
        self.plan, self.records, self._ray = plan, records, ray
        self._stages, self._activity, self._tracker = StageStore(records.storage), activity, tracker
        self.needed: dict[str, Stage] = {}
        self.tracked: set[str] = set()
        self._to_compute: dict[str, Stage] = {}

    def for_outer(self, plan: Plan, fold: int) -> Self:
        """Its stages count as the study's, but MLflow is spared them and its trials."""
        own = copy(self)
        own.plan, own.records, own._tracker = plan, replace(self.records, outer_fold=fold), None
        return own

    def tally(self) -> dict[str, int]:
        """Of this run's stages."""
        computed = sum(map(self._stages.has, self._to_compute.values()))
        return {"computed": computed, "reused": len(self.needed.keys() - self._to_compute.keys())}

    def _cluster(self) -> Cluster:
        cluster = self._ray.cluster()
        if not cluster.private:
            share(self.plan.user_files, self.records.storage)
        return cluster

    def render_heads(self) -> None:
        if rendered := self._need([t for t in self.plan.graph.tables if isinstance(t, Stage)]):
            with phase("Rendering synthetic heads"):
                from posetune.execution.stages import compute_here

                compute_here(rendered, self.records)

    def search(
        self, resume: Callable[[Sequence[Trial], Sequence[Params]], Searching], plan: Plan
    ) -> list[Trial]:
        """Spend a plan's budget, and give every trial that has ended.

        `resume` makes a search from the stored trials, and from another study's best points.
        """
        ended, budget = list[Trial](), Budget(plan, self.records)
        networks: dict[int, list[Stage]] = {}

        def note(trial: Trial) -> None:
            has_ended = trial.state != "running"
            if self._tracker:
                self._tracker.watch_trial(trial.number, trial if has_ended else None)
            ended.extend([trial] * has_ended)
            self.name_stages(own := plan.trial_stages(trial.params), f"trial {trial.number:03}")
            missing = self._need(own)
            networks[trial.number] = [s for s in missing if s.epochs and not has_ended]

        left = budget.trials_left(plan, stored := self.records.trials())
        for trial in stored:
            if left or trial.state != "running":
                note(trial)
        if left:
            self._expect(len(ended) + left)
            cluster, pool = self._cluster(), self._ray.pool()
            total = len(ended) + left if budget.seconds_left() is None else 0
            with phase("Search", "trials", total, len(ended)) as shown:
                from posetune.execution.tune import run_search

                def follow(last: bool = False) -> None:
                    budget.tick(last)
                    own = {s.key: s.epochs for each in [*networks.values()] for s in each}
                    done, total = sum(map(self._stages.epochs, own)), sum(own.values())
                    training = [f"first stages at {done}/{total} epochs"] * (done < total)
                    tally = _tally(ended, budget.seconds_left())
                    shown.update(len(ended), ", ".join(training + tally))

                search = resume(stored, budget.earlier)
                budget.start()
                with every(_LOOK_AT_PROGRESS_EVERY_S, follow):
                    run_search(plan, search, self.records, budget, cluster, pool, note)
                follow(last=True)
        self._expect(len(ended))
        return sorted(ended, key=lambda trial: trial.number)

    def name_stages(self, stages: Sequence[Stage], whose: str) -> None:
        """So that MLflow's runs can be told apart. Any that it has keep their names."""
        if self._tracker and stages:
            keys = {stage.key for stage in with_inputs(stages)} - self.tracked
            self._tracker.name_stages(dict.fromkeys(keys, whose))

    def _expect(self, trials: int) -> None:
        if not self.records.outer_fold:
            self._activity.expect(trials)

    def _need(self, stages: Sequence[Stage]) -> list[Stage]:
        """Claim, count and track these stages and their inputs. Gives those still to compute."""
        needed = with_inputs(stages)
        self._activity.use(needed)
        missing = self._stages.missing(stages)
        self._to_compute |= {stage.key: stage for stage in missing}
        self.needed |= {stage.key: stage for stage in needed}
        if self._tracker:
            self.tracked |= {stage.key for stage in needed}
            self._tracker.watch_stages(stage.key for stage in needed)
        return missing

    def train(self, title: str, stages: Sequence[Stage]) -> None:
        """Stages that train or run whole networks, after any synthetic views that they need."""
        views = [stage for stage in with_inputs(stages) if stage.kind == "synthesis"]
        self.compute("Synthetic views", views, Cluster.for_synthesis)
        self.compute(title, stages, Cluster.for_embedding)

    def on_warm_runs(self, title: str, stages: Sequence[Stage]) -> None:
        """Stages that are quicker than starting more Train runs."""

        def allocate(cluster: Cluster, jobs: int) -> Allocation:
            return cluster.for_both(min(jobs, self._ray.pool().warm) or 1)

        self.compute(title, stages, allocate)

    def compute(
        self, title: str, stages: Sequence[Stage], allocate: Callable[[Cluster, int], Allocation]
    ) -> None:
        if not (missing := self._need(stages)):
            return
        cluster = self._cluster()
        # An ablation goes on without what diverges, so the other trainings are left to finish.
        outlived = (DivergedError,) if self.plan.ablation else ()
        training = [stage for stage in missing if stage.epochs]
        with phase(title, "epochs", sum(stage.epochs for stage in training)) as shown:
            from posetune.execution.stages import compute_on_train

            def show_epochs() -> None:
                shown.update(sum(self._stages.epochs(stage.key) for stage in training))

            with every(_LOOK_AT_PROGRESS_EVERY_S, show_epochs):
                try:
                    compute_on_train(
                        stages, self.records, partial(allocate, cluster), self._ray.pool(), outlived
                    )
                except InputError, StudyError:
                    raise
                except Exception as error:
                    raise StudyError(f"{title} failed. {describe(error)}") from error
            show_epochs()


def _tally(trials: Sequence[Trial], seconds_left: float | None) -> list[str]:
    """With a time limit, nobody knows how many trials there will be."""
    states = Counter(trial.state for trial in trials)
    parts = [] if seconds_left is None else [f"{len(trials)} ended"]
    parts += [f"{states[state]} {state}" for state in ("pruned", "failed") if states[state]]
    if scores := [trial.value for trial in trials if trial.state == "complete"]:
        parts.append(f"best {max(scores):.3f}")
    if seconds_left and seconds_left > 0:
        parts.append(f"at most {timedelta(seconds=round(seconds_left))} left")
    return parts
