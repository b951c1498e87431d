"""The steps of an ablation. Each step serves every arm at once, so what they share runs once."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from posetune.errors import StudyError
from posetune.report.ablation.page import ablation_files
from posetune.report.ablation.results import Tested, collect_results
from posetune.report.probes import stack_probes
from posetune.runner.run import Finished, Run, found, one_run
from posetune.store.inputs import Inputs
from posetune.study.ablation.plan import AblationPlan, Arm, arm_of
from posetune.study.ablation.search import AblationSearch
from posetune.study.choice import Winner, choose_model, find_winner
from posetune.study.stage import Stage, with_inputs


class AblationRun(Run[AblationPlan]):
    def work(self, inputs: Inputs) -> Finished:
        self._known, self._failed = self.records.failures(), dict[Arm, str]()
        whole = self.plan
        arms = [arm for arm in whole.arms if self._is_sound(arm, whole.arm(arm).before_search())]
        self.plan = replace(whole, arms=tuple(arms))
        try:
            self.train("Embedding stages", self.plan.before_search())
            trials = self.search(lambda trials: AblationSearch(self.plan, trials))
        finally:
            self.plan = whole

        own = {arm: [trial for trial in trials if arm_of(trial.params) == arm] for arm in arms}
        winners: dict[Arm, Winner] = {}
        for arm in arms:
            try:
                winner = find_winner(whole.arm(arm).study, own[arm])
            except StudyError as error:
                self._failed[arm] = str(error)
                continue
            if self._is_sound(arm, self._tests(arm, winner)):
                winners[arm] = winner
        if not winners:
            arm, cause = next(iter(self._failed.items()))
            raise StudyError(f"Every variant failed. {arm.variant}, with seed {arm.seed}: {cause}")

        best = _best_on_validation(winners)
        graph, settings = whole.arm(best).graph, winners[best].settings
        tests = {arm: self._tests(arm, winner) for arm, winner in winners.items()}
        baseline = graph.baseline(settings)
        self.records.note_look(_look(tests), winners[best].trial.number)
        self.train(
            "Refits and tests", [baseline, *(s for stages in tests.values() for s in stages)]
        )
        choice = choose_model(own[best], inputs.record(baseline).history[0]["score"])
        export, inspection = graph.export(choice.model, settings), graph.inspection(settings)
        self.compute("Export and figures", [export, inspection], one_run)

        tested = {
            arm: Tested(winners[arm], inputs.output(test), found(inputs, protocols))
            for arm, (test, *protocols) in tests.items()
        }
        columns = [(arm.variant, arm.seed, each.folder, each.model) for arm, each in tested.items()]
        looks, (pictures,) = self.records.looks(), found(inputs, [inspection])
        return Finished(
            collect_results(whole, tested, self._failed, best, choice, looks),
            inputs.output(export),
            lambda results: ablation_files(results, pictures | {"failures": None}),
            private=lambda results: ablation_files(results, pictures) | stack_probes(columns),
        )

    def goes_on(self) -> bool:
        """After a stage has diverged, without the arms that need it."""
        return self.records.failures().keys() > self._known.keys()

    def _tests(self, arm: Arm, winner: Winner) -> list[Stage]:
        graph = self.plan.arm(arm).graph
        return [graph.test(winner.settings), *graph.protocols(winner.settings)]

    def _is_sound(self, arm: Arm, stages: Sequence[Stage]) -> bool:
        for stage in with_inputs(stages):
            if stage.key in self._known:
                self._failed[arm] = self._known[stage.key]
                return False
        return True


def _best_on_validation(winners: dict[Arm, Winner]) -> Arm:
    """The first seed of the variant with the best mean."""

    def mean(arm: Arm) -> float:
        return fmean(w.trial.objective for a, w in winners.items() if a.variant == arm.variant)

    return max(winners, key=mean)


def _look(tests: dict[Arm, list[Stage]]) -> str:
    return Stage("tests", "", "", {"tests": [test for test, *_ in tests.values()]}).key
