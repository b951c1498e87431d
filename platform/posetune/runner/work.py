"""Gets stages and trials computed, while the terminal, the activity record and MLflow follow."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

from poseface.errors import DivergedError, InputError
from posetune.background import every
from posetune.errors import StudyError, describe
from posetune.execution.cluster import Allocation, Cluster
from posetune.execution.connection import connect
from posetune.progress import phase
from posetune.store.activity import ActivityLog
from posetune.store.inputs import share
from posetune.store.stages import StageStore
from posetune.store.studies import StudyStore
from posetune.study.arm import Searching
from posetune.study.plan import Plan
from posetune.study.resources import Resources
from posetune.study.stage import Stage, with_inputs
from posetune.study.trial import Trial
from posetune.tracking.tracker import Tracker

_LOOK_AT_PROGRESS_EVERY_S = 1


class LazyRay(ExitStack):
    """Connects when first needed, so that a finished study never starts Ray."""

    def __init__(self, resources: Resources) -> None:
        super().__init__()
        self._resources = resources
        self._cluster: Cluster | None = None

    def cluster(self) -> Cluster:
        if self._cluster is None:
            with phase("Connecting to Ray"):
                self._cluster = self.enter_context(connect(self._resources))
            self.callback(setattr, self, "_cluster", None)
        return self._cluster


class Work:
    def __init__(
        self, plan: Plan, records: StudyStore, ray: LazyRay, activity: ActivityLog, tracker: Tracker
    ) -> None:
        self.plan, self.records, self._ray = plan, records, ray
        self._stages, self._activity, self._tracker = StageStore(records.storage), activity, tracker
        self.needed: dict[str, Stage] = {}
        self._to_compute: dict[str, Stage] = {}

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

    def search(self, resume: Callable[[Sequence[Trial]], Searching], plan: Plan) -> list[Trial]:
        """Spend a plan's budget, and give every trial. `resume` makes a search from stored ones."""
        ended: list[Trial] = []

        def note(trial: Trial) -> None:
            self._tracker.watch_trial(trial.number, None if trial.state == "running" else trial)
            if trial.state != "running":
                ended.append(trial)
            self._need(plan.trial_stages(trial.params))

        for trial in (stored := self.records.trials()):
            note(trial)
        self._activity.expect(len(ended) + (left := plan.trials_left(stored)))
        if not left:
            return stored
        cluster = self._cluster()
        with phase("Search", "trials", len(ended) + left, len(ended)) as shown:
            from posetune.execution.tune import run_search

            with every(_LOOK_AT_PROGRESS_EVERY_S, lambda: shown.update(len(ended), _tally(ended))):
                run_search(plan, resume(stored), self.records, cluster, note)
            shown.update(len(ended), _tally(ended))
        return self.records.trials()

    def _need(self, stages: Sequence[Stage]) -> list[Stage]:
        """Claim, count and track these stages and their inputs. Gives those still to compute."""
        needed = with_inputs(stages)
        self._activity.use(needed)
        missing = self._stages.missing(stages)
        self._to_compute |= {stage.key: stage for stage in missing}
        self.needed |= {stage.key: stage for stage in needed}
        self._tracker.watch_stages(stage.key for stage in needed)
        return missing

    def train(self, title: str, stages: Sequence[Stage]) -> None:
        """Stages that train or run whole networks, after any synthetic views that they need."""
        views = [stage for stage in with_inputs(stages) if stage.kind == "synthesis"]
        self.compute("Synthetic views", views, Cluster.for_synthesis)
        self.compute(title, stages, Cluster.for_embedding)

    def in_one_run(self, title: str, stages: Sequence[Stage]) -> None:
        """Stages that are quicker than starting more Train runs."""
        self.compute(title, stages, lambda cluster, jobs: cluster.for_both(jobs=1))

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
                records = filter(None, (self._stages.latest(stage.key) for stage in training))
                shown.update(sum(len(record.history) - 1 for record in records))

            with every(_LOOK_AT_PROGRESS_EVERY_S, show_epochs):
                try:
                    compute_on_train(stages, self.records, partial(allocate, cluster), outlived)
                except (InputError, StudyError):
                    raise
                except Exception as error:
                    raise StudyError(f"{title} failed. {describe(error)}") from error
            show_epochs()


def _tally(trials: Sequence[Trial]) -> str:
    states = Counter(trial.state for trial in trials)
    parts = [f"{states[state]} {state}" for state in ("pruned", "failed") if states[state]]
    if scores := [trial.score["rank1"] for trial in trials if trial.state == "complete"]:
        parts.append(f"best {max(scores):.3f}")
    return ", ".join(parts)
