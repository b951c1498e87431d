"""The steps of an ablation. Each step serves every arm at once, so what they share runs once."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from poseface.errors import DivergedError
from posetune.errors import StudyError
from posetune.progress import console
from posetune.report.ablation.results import Tested, collect_results, probe_columns
from posetune.report.files import Files, report_files
from posetune.report.probes import stack_probes
from posetune.report.schema import Results
from posetune.runner.run import Finished, Run, found, one_run
from posetune.store.inputs import Inputs
from posetune.study.ablation.plan import AblationPlan, Arm, arm_of, first_failure
from posetune.study.ablation.search import AblationSearch
from posetune.study.base_plan import short_hash
from posetune.study.choice import Winner, choose_model, find_winner, held_out_scores
from posetune.study.stage import Stage
from posetune.study.trial import Trial


class AblationRun(Run[AblationPlan]):
    OUTLIVES = (DivergedError,)

    def work(self, inputs: Inputs) -> Finished:
        plan, failed = self.plan, dict[Arm, str]()
        needs = {arm: plan.arm(arm).before_search() for arm in plan.arms}
        sound = replace(plan, arms=tuple(self._survivors("Embedding stages", needs, failed)))
        trials = self.search(lambda trials: AblationSearch(sound, trials), sound)

        own = {arm: [t for t in trials if arm_of(t.params) == arm] for arm in sound.arms}
        winners: dict[Arm, Winner] = {}
        tests: dict[Arm, list[Stage]] = {}
        for arm in sound.arms:
            try:
                winners[arm] = winner = find_winner(plan.arm(arm).study, own[arm])
                graph = plan.arm(arm).graph
                tests[arm] = [graph.test(winner.settings), *graph.protocols(winner.settings)]
            except StudyError as error:
                failed[arm] = str(error)
        self.records.note_look(f"tests-{short_hash([t.key for t, *_ in tests.values()])}", None)
        winners = {arm: winners[arm] for arm in self._survivors("Refits and tests", tests, failed)}

        best = _best_on_validation({arm: own[arm] for arm in winners})
        graph, settings = plan.arm(best).graph, winners[best].settings
        self.train("The untrained model", [baseline := graph.baseline(settings)])
        choice = choose_model(own[best], inputs.record(baseline).history[0]["score"])
        export, inspection = graph.export(choice.model, settings), graph.inspection(settings)
        self.compute("Export and figures", [export, inspection], one_run)

        tested = {
            arm: Tested(winner, inputs.output(tests[arm][0]), found(inputs, tests[arm][1:]))
            for arm, winner in winners.items()
        }
        (pictures,) = found(inputs, [inspection])

        def files(results: Results) -> Files:
            own = report_files(results, pictures)
            return Files(own.shared, own.private | stack_probes(probe_columns(tested)))

        results = collect_results(plan, tested, failed, best, choice, self.records.looks())
        return Finished(results, inputs.output(export), files)

    def _survivors(
        self, title: str, needs: Mapping[Arm, Sequence[Stage]], failed: dict[Arm, str]
    ) -> list[Arm]:
        """Compute what these arms need. One that needs a stage that diverges joins `failed`."""
        while True:
            diverged = self.records.failures()
            for arm, stages in needs.items():
                if cause := first_failure(stages, diverged):
                    failed[arm] = cause
            if not (arms := [arm for arm in needs if arm not in failed]):
                (name, seed), cause = next(iter(failed.items()))
                raise StudyError(f"Every variant failed. {name}, with seed {seed}: {cause}")
            try:
                self.train(title, [stage for arm in arms for stage in needs[arm]])
                return arms
            except StudyError as error:
                if self.records.failures() == diverged:
                    raise
                console.print(f"{error}. The ablation goes on without what needs that.")


def _best_on_validation(trials: Mapping[Arm, Sequence[Trial]]) -> Arm:
    """The first seed of the best variant. Held out, or the luck of a search would decide it."""
    scores = {arm: [*held_out_scores(own).values()][-1] for arm, own in trials.items()}

    def mean(arm: Arm) -> float:
        return fmean(score for other, score in scores.items() if other.variant == arm.variant)

    return max(scores, key=mean)
