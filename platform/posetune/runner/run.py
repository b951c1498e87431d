"""What running any study involves: Ray, stages, the search, MLflow and the outputs."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar

from poseface.errors import InputError
from poseface.location import Location
from posetune.background import every
from posetune.errors import DamagedStageError, StudyError, describe
from posetune.execution.cluster import Allocation, Cluster
from posetune.execution.connection import connect
from posetune.progress import console, phase
from posetune.report.conclusion import with_caveats
from posetune.report.files import Files, trials_file
from posetune.report.outputs import MODEL, RESULTS, common_results, results_file
from posetune.report.schema import Results
from posetune.store.activity import ActivityLog
from posetune.store.inputs import Inputs, share
from posetune.store.outputs import Outputs
from posetune.store.provenance import versions_of
from posetune.store.stages import StageStore
from posetune.store.studies import StudyStore
from posetune.study.base_plan import short_hash
from posetune.study.planning import AnyPlan
from posetune.study.resources import Resources
from posetune.study.search import Searching
from posetune.study.stage import Stage, with_inputs
from posetune.study.trial import Trial
from posetune.tracking.privacy import shareable
from posetune.tracking.tracker import Tracker
from posetune.versions import source_hash

P = TypeVar("P", bound=AnyPlan)

_LOOK_AT_PROGRESS_EVERY_S = 1
_MOST_REPAIRS = 20


@dataclass(frozen=True)
class Finished:
    results: dict[str, Any]
    """This kind of study's part of `results.json`."""
    export: Location
    files: Callable[[Results], Files]
    """From the whole of `results.json`. Not called while the stored files are up to date."""
    slow_results: Callable[[], dict[str, Any]] = dict
    """More of `results.json`, which follows from the rest, and so is spared likewise."""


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


class Run(ABC, Generic[P]):
    OUTLIVES: ClassVar[tuple[type[Exception], ...]] = ()
    """After these errors the study may go on, so the other trainings are left to finish."""

    def __init__(self, plan: P, records: StudyStore, study_id: str, ray: LazyRay) -> None:
        self.plan, self.records, self._ray = plan, records, ray
        self._stages = StageStore(records.storage)
        self._activity = ActivityLog(records.folder, plan)
        self._tracker = Tracker(plan, records, study_id)
        self._needed: dict[str, Stage] = {}
        self._to_compute: dict[str, Stage] = {}

    def run(self) -> dict[str, Any]:
        with self._activity.running(), self._tracker.following():
            for _ in range(_MOST_REPAIRS):
                try:
                    return self._attempt()
                except DamagedStageError as error:
                    console.print(f"{error} It will be computed again.")
        raise StudyError(f"{self.records.storage} keeps damaging what is written to it.")

    @abstractmethod
    def work(self, inputs: Inputs) -> Finished: ...

    def _attempt(self) -> dict[str, Any]:
        with Inputs(self._stages) as inputs:
            # Disconnecting ends every worker, so that none outlives an attempt that failed.
            with self._ray:
                self._render_heads()
                finished = self.work(inputs)
            with phase("Writing the report"):
                return self._write_outputs(finished, inputs)

    def _write_outputs(self, finished: Finished, inputs: Inputs) -> dict[str, Any]:
        self._tracker.watch_stages(self._needed.values())  # Some may have been computed again.
        trials, run_ids = self.records.trials(), self._tracker.run_ids()
        used = versions_of([*trials, *map(self._stages.record, self._needed)], self.records.folder)
        results = finished.results | common_results(self.plan, trials, run_ids)
        results |= {"audit": self.plan.audit, "versions": used}
        scores = [trial.score for trial in trials if trial.is_scored]
        results["conclusion"] = with_caveats(
            results["conclusion"], self.plan.audit["pose_estimated"], scores
        )
        basis = short_hash([results, sorted(inputs.attempts.items()), source_hash()])
        computed = sum(map(self._stages.has, self._to_compute.values()))
        reused = len(self._needed.keys() - self._to_compute.keys())
        this_time = {"stages": {"computed": computed, "reused": reused}}

        outputs, stored = Outputs(self.records.folder), self.records.folder / RESULTS
        if outputs.are_from(basis) and not self._tracker.lacks_results(basis):
            outputs.write(basis, results_file(stored.read_json() | this_time))
        else:
            results |= finished.slow_results() | this_time
            whole = Results.model_validate(results)
            own, common = finished.files(whole), _common_files(whole, finished.export)
            outputs.write(basis, own.shared | own.private | common)
            if (shared := shareable(whole)).as_json() != whole.as_json():
                own, common = finished.files(shared), _common_files(shared, finished.export)
            self._tracker.write_results(basis, shared, own.shared | common)
        return dict(stored.read_json())

    def _cluster(self) -> Cluster:
        cluster = self._ray.cluster()
        if not cluster.private:
            share(self.plan.user_files, self.records.storage)
        return cluster

    def _render_heads(self) -> None:
        if rendered := self._need([t for t in self.plan.graph.tables if isinstance(t, Stage)]):
            with phase("Rendering synthetic heads"):
                from posetune.execution.stages import compute_here

                compute_here(rendered, self.records)

    def search(self, resume: Callable[[Sequence[Trial]], Searching], plan: P) -> list[Trial]:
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
        self._needed |= {stage.key: stage for stage in needed}
        self._tracker.watch_stages(needed)
        return missing

    def train(self, title: str, stages: Sequence[Stage]) -> None:
        """Stages that train or run whole networks, after any synthetic views that they need."""
        views = [stage for stage in with_inputs(stages) if stage.kind == "synthesis"]
        self.compute("Synthetic views", views, Cluster.for_synthesis)
        self.compute(title, stages, Cluster.for_embedding)

    def compute(
        self, title: str, stages: Sequence[Stage], allocate: Callable[[Cluster, int], Allocation]
    ) -> None:
        if not (missing := self._need(stages)):
            return
        cluster = self._cluster()
        training = [stage for stage in missing if stage.epochs]
        with phase(title, "epochs", sum(stage.epochs for stage in training)) as shown:
            from posetune.execution.stages import compute_on_train

            def show_epochs() -> None:
                records = filter(None, (self._stages.latest(stage.key) for stage in training))
                shown.update(sum(len(record.history) - 1 for record in records))

            with every(_LOOK_AT_PROGRESS_EVERY_S, show_epochs):
                try:
                    compute_on_train(
                        stages, self.records, partial(allocate, cluster), self.OUTLIVES
                    )
                except (InputError, StudyError):
                    raise
                except Exception as error:
                    raise StudyError(f"{title} failed. {describe(error)}") from error
            show_epochs()


def _common_files(results: Results, export: Location) -> dict[str, bytes]:
    """`results.json` comes last, so that it is written only once the rest are."""
    model = {MODEL: (export / MODEL).read_bytes()}
    return model | trials_file(results) | results_file(results.as_json())


def found(inputs: Inputs, stages: Sequence[Stage]) -> list[Any]:
    """What each of these stages found."""
    return [(inputs.output(stage) / "found.json").read_json() for stage in stages]


def one_run(cluster: Cluster, jobs: int) -> Allocation:
    return cluster.for_both(jobs=1)


def _tally(trials: Sequence[Trial]) -> str:
    states = Counter(trial.state for trial in trials)
    parts = [f"{states[state]} {state}" for state in ("pruned", "failed") if states[state]]
    if scores := [trial.score["rank1"] for trial in trials if trial.state == "complete"]:
        parts.append(f"best {max(scores):.3f}")
    return ", ".join(parts)
