"""Runs a study from start to finish. Resuming is the same run: whatever is stored is skipped."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from poseface.errors import InputError
from poseface.location import Location
from posetune.background import every
from posetune.errors import DamagedStageError, StudyError, describe
from posetune.execution.cluster import Allocation, Cluster
from posetune.execution.connection import connect
from posetune.progress import console, phase
from posetune.report.outputs import write_outputs
from posetune.report.results import Outcome, collect_results
from posetune.store.activity import ActivityLog
from posetune.store.inputs import Inputs, share
from posetune.store.stages import StageStore
from posetune.store.studies import StudyStore
from posetune.study.choice import choose_model, find_winner
from posetune.study.plan import Plan, check_networks
from posetune.study.stage import ByContent, Stage, with_inputs
from posetune.study.trial import Trial
from posetune.tracking.tracker import Tracker

_LOOK_AT_PROGRESS_EVERY_S = 1
_MOST_REPAIRS = 20


def run_study(plan: Plan, storage: Location) -> dict[str, Any]:
    """Gives what it wrote to `results.json`."""
    records = StudyStore(storage, plan.study.settings.name)
    with _LazyRay(plan) as ray:
        # Everything that can refuse the study comes before the first write.
        records.refuse_changes(plan.definition())
        if records.trials_left(plan.study.trials):
            check_networks(plan.study)
            ray.cluster()
        with records.opened(plan.definition()) as study_id:
            return _Run(plan, records, study_id, ray).run()


class _LazyRay(ExitStack):
    """Connects when first needed, so that a finished study never starts Ray."""

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self._resources = plan.study.settings.resources
        self._cluster: Cluster | None = None

    def cluster(self) -> Cluster:
        if self._cluster is None:
            with phase("Connecting to Ray"):
                self._cluster = self.enter_context(connect(self._resources))
            self.callback(setattr, self, "_cluster", None)
        return self._cluster


class _Run:
    def __init__(self, plan: Plan, records: StudyStore, study_id: str, ray: _LazyRay) -> None:
        self._plan, self._records, self._ray = plan, records, ray
        self._stages = StageStore(records.storage)
        tables = [(t.value, t.content) for t in plan.graph.tables if isinstance(t, ByContent)]
        self._user_files = [*tables, *plan.graph.recognisers.values()]
        digests = [digest for _, digest in self._user_files]
        self._activity = ActivityLog(records.folder, plan.study.trials, digests, plan.synthetic)
        self._tracker = Tracker(plan, records, study_id)
        self._reused: set[str] = set()
        self._to_compute: dict[str, Stage] = {}

    def run(self) -> dict[str, Any]:
        with self._activity.running(), self._tracker.following():
            for _ in range(_MOST_REPAIRS):
                try:
                    return self._attempt()
                except DamagedStageError as error:
                    console.print(f"{error} It will be computed again.")
        raise StudyError(f"{self._records.storage} keeps damaging what is written to it.")

    def _attempt(self) -> dict[str, Any]:
        with Inputs(self._stages) as inputs:
            # Disconnecting ends every worker, so that none outlives an attempt that failed.
            with self._ray:
                self._search()
                outcome = self._finish(inputs)
            with phase("Writing the report"):
                results = collect_results(self._plan, outcome, self._tracker.run_ids())
                files = write_outputs(self._records.folder, results, outcome)
                self._tracker.write_results(results, files)
        return results

    def _cluster(self) -> Cluster:
        cluster = self._ray.cluster()
        if not cluster.private:
            share(self._user_files, self._records.storage)
        return cluster

    def _search(self) -> None:
        plan = self._plan
        if rendered := self._need(
            [table for table in plan.graph.tables if isinstance(table, Stage)]
        ):
            with phase("Rendering synthetic heads"):
                from posetune.execution.stages import compute_here

                compute_here(rendered, self._records)
        self._compute("Embedding stage", plan.before_search(), Cluster.for_embedding)

        ended: list[Trial] = []

        def note(trial: Trial) -> None:
            self._tracker.watch_trial(trial.number)
            if trial.state != "running":
                ended.append(trial)
            if plan.study.searches_embedding:
                self._need(plan.graph.fold_features(plan.study.at(trial.params).embedding))

        for trial in self._records.trials():
            note(trial)
        if not (left := self._records.trials_left(plan.study.trials)):
            return
        cluster = self._cluster()
        with phase("Search", "trials", len(ended) + left, len(ended)) as shown:
            from posetune.execution.tune import run_search

            with every(_LOOK_AT_PROGRESS_EVERY_S, lambda: shown.update(len(ended), _tally(ended))):
                run_search(plan, self._records, cluster, note)
            shown.update(len(ended), _tally(ended))

    def _finish(self, inputs: Inputs) -> Outcome:
        graph, trials = self._plan.graph, self._records.trials()
        winner = find_winner(self._plan.study, trials)
        baseline = graph.baseline(winner.embedding)
        trunk = graph.features(winner.embedding, fold=None)
        self._compute("The winner's embedding stage", [trunk, baseline], Cluster.for_embedding)
        untrained = inputs.record(baseline).history[0]["score"]
        choice = choose_model(trials, untrained)

        test = graph.test(winner.embedding, winner.reconstruction)
        export = graph.export(choice.model, winner.embedding, winner.reconstruction)
        self._records.note_look(test.key, winner.trial)
        self._compute("Refit, test and export", [test, export], _one_run)
        computed = sum(map(self._stages.has, self._to_compute.values()))
        return Outcome(
            trials=trials,
            winner=winner,
            untrained=untrained,
            choice=choice,
            test=inputs.output(test),
            export=inputs.output(export),
            looks=self._records.looks(),
            stages={"computed": computed, "reused": len(self._reused)},
        )

    def _need(self, stages: Sequence[Stage]) -> list[Stage]:
        """Claim, count and track these stages and their inputs. Gives those still to compute."""
        needed = with_inputs(stages)
        self._activity.use(needed)
        missing = self._stages.missing(stages)
        self._to_compute |= {stage.key: stage for stage in missing}
        self._reused = (self._reused | {stage.key for stage in needed}) - self._to_compute.keys()
        self._tracker.watch_stages(needed)
        return missing

    def _compute(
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
                    compute_on_train(stages, self._records, partial(allocate, cluster))
                except (InputError, StudyError):
                    raise
                except Exception as error:
                    raise StudyError(f"{title} failed. {describe(error)}") from error
            show_epochs()


def _one_run(cluster: Cluster, jobs: int) -> Allocation:
    return cluster.for_both(jobs=1)


def _tally(trials: Sequence[Trial]) -> str:
    states = Counter(trial.state for trial in trials)
    parts = [f"{states[state]} {state}" for state in ("pruned", "failed") if states[state]]
    if scores := [trial.score["rank1"] for trial in trials if trial.state == "complete"]:
        parts.append(f"best {max(scores):.3f}")
    return ", ".join(parts)
