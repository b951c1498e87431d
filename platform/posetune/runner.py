"""Runs a study from start to finish. Resuming is the same run: whatever is stored is skipped."""

import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from typing import Any

from poseface.errors import DivergedError
from poseface.location import Location
from posetune.background import every
from posetune.errors import StudyError
from posetune.execution.cluster import Allocation, Cluster, connect
from posetune.progress import phase
from posetune.report.outputs import write_outputs
from posetune.report.results import Outcome, collect_results
from posetune.store.stages import StageStore
from posetune.store.studies import StudyStore
from posetune.study.choice import choose_model, find_winner
from posetune.study.plan import Plan, check_networks
from posetune.study.stage import Stage, with_inputs
from posetune.study.trial import Trial
from posetune.tracking.tracker import Tracker

_LOOK_AT_PROGRESS_EVERY_S = 0.5


def run_study(plan: Plan, storage: Location) -> dict[str, Any]:
    """Gives what it wrote to `results.json`."""
    with ExitStack() as cleanup:
        return _Run(plan, storage, cleanup).run()


class _Run:
    def __init__(self, plan: Plan, storage: Location, cleanup: ExitStack) -> None:
        self._plan, self._cleanup = plan, cleanup
        self._stages = StageStore(storage)
        self._records = StudyStore(storage, plan.study.settings.name)
        self._scratch = self._records.folder / ".ray" / uuid.uuid4().hex[:8]
        self._reused: set[str] = set()
        self._to_compute: dict[str, Stage] = {}
        self._ray = ExitStack()

    def run(self) -> dict[str, Any]:
        # Everything that can refuse the study comes before the first write.
        self._records.refuse_changes(self._plan.definition())
        self._cleanup.enter_context(self._ray)
        if self._trials_left():
            check_networks(self._plan.study)
            _ = self._cluster
        study_id = self._cleanup.enter_context(self._records.opened(self._plan.definition()))
        self._cleanup.callback((self._records.folder / ".ray").delete)
        self._tracker = Tracker(self._plan, self._records, study_id)
        with self._tracker.following(), self._ray:
            self._search()
            outcome = self._finish()
            self._ray.close()
            with phase("Writing the report"):
                results = collect_results(self._plan, outcome, self._tracker.run_ids())
                files = write_outputs(self._records.folder, results, outcome)
                self._tracker.write_results(results, files)
        return results

    @cached_property
    def _cluster(self) -> Cluster:
        """Ray starts when it is first needed, so a finished study never starts it."""
        with phase("Connecting to Ray"):
            return self._ray.enter_context(connect(self._plan.study.settings.resources))

    def _trials_left(self) -> int:
        trials = self._records.trials()
        return max(self._plan.study.trials, len(trials)) - sum(t.state != "running" for t in trials)

    def _search(self) -> None:
        if rendered := self._need([t for t in self._plan.graph.tables if isinstance(t, Stage)]):
            with phase("Rendering synthetic heads"):
                from posetune.execution.stages import compute_here

                compute_here(rendered, self._stages)
        self._compute("Embedding stage", self._plan.before_search(), Cluster.for_embedding)

        ended: list[Trial] = []

        def note(trial: Trial) -> None:
            self._tracker.watch_trial(trial.number)
            if trial.state != "running":
                ended.append(trial)
            if self._plan.study.searches_embedding:
                self._need(
                    self._plan.graph.fold_features(self._plan.study.at(trial.params).embedding)
                )

        for trial in self._records.trials():
            note(trial)
        if not (left := self._trials_left()):
            return
        cluster = self._cluster
        with phase("Search", "trials", len(ended) + left, len(ended)) as shown:
            from posetune.execution.tune import run_search

            with every(_LOOK_AT_PROGRESS_EVERY_S, lambda: shown.update(len(ended), _tally(ended))):
                run_search(self._plan, self._records, cluster, self._scratch, note)
            shown.update(len(ended), _tally(ended))

    def _finish(self) -> Outcome:
        graph, trials = self._plan.graph, self._records.trials()
        winner = find_winner(self._plan.study, trials)
        baseline = graph.baseline(winner.embedding)
        trunk = graph.features(winner.embedding, fold=None)
        self._compute("The winner's embedding stage", [trunk, baseline], Cluster.for_embedding)
        untrained = self._stages.record(baseline).history[0]["score"]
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
            test=self._stages.output(test),
            export=self._stages.output(export),
            looks=self._records.looks(),
            stages={"computed": computed, "reused": len(self._reused)},
        )

    def _need(self, stages: Sequence[Stage]) -> list[Stage]:
        """Count and track these stages and their inputs. Gives those still to compute."""
        missing = self._stages.missing(stages)
        self._to_compute |= {stage.key: stage for stage in missing}
        self._reused |= {stage.key for stage in with_inputs(stages)} - self._to_compute.keys()
        self._tracker.watch_stages(stages)
        return missing

    def _compute(
        self, title: str, stages: Sequence[Stage], allocate: Callable[[Cluster, int], Allocation]
    ) -> None:
        if not (missing := self._need(stages)):
            return
        cluster = self._cluster
        training = [stage for stage in missing if stage.epochs]
        with phase(title, "epochs", sum(stage.epochs for stage in training)) as shown:
            from posetune.execution.stages import compute_on_train

            def show_epochs() -> None:
                records = filter(None, map(self._stages.latest, training))
                shown.update(sum(len(record.history) - 1 for record in records))

            try:
                with every(_LOOK_AT_PROGRESS_EVERY_S, show_epochs):
                    compute_on_train(
                        stages, self._stages, partial(allocate, cluster), self._scratch
                    )
            except DivergedError as error:
                raise StudyError(f"{title}: {error}. Try a lower learning rate.") from None
            show_epochs()


def _one_run(cluster: Cluster, jobs: int) -> Allocation:
    return cluster.for_both(jobs=1)


def _tally(trials: Sequence[Trial]) -> str:
    states = Counter(trial.state for trial in trials)
    parts = [f"{states[state]} {state}" for state in ("pruned", "failed") if states[state]]
    if scores := [trial.score["rank1"] for trial in trials if trial.state == "complete"]:
        parts.append(f"best {max(scores):.3f}")
    return ", ".join(parts)
