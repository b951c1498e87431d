"""The steps of a pose study."""

from typing import Any

from posetune.report.files import report_files
from posetune.report.poses.results import collect_results, training_results
from posetune.runner.run import Finished, Run, found, one_run
from posetune.store.inputs import Inputs
from posetune.study.poses.choice import SetChoice, choose_set
from posetune.study.poses.plan import PosePlan
from posetune.study.poses.search import SetSearch, Start
from posetune.study.space import Params
from posetune.study.stage import Stage


class PoseRun(Run[PosePlan]):
    def work(self, inputs: Inputs) -> Finished:
        plan, graph = self.plan, self.plan.graph

        choice, test, export = None, None, graph.export(None, None)
        if plan.trials:
            self.compute("Gallery sets to start from", plan.before_search(), one_run)
            starts = self._starts(*found(inputs, plan.before_search()))
            trials = self.search(lambda trials: SetSearch(plan, starts, trials), plan)
            choice = choose_set(trials, plan.study.settings.poses.tolerance)
            test, export = self._test_and_export(choice)

        sets, tables = (
            self._gallery_sets(choice),
            plan.tables(choice.winner.params if choice else {}),
        )
        last = [*sets, *tables, *filter(None, [test]), export]
        look = sets[0].key + (f"-{test.key}" if test else "")
        self.records.note_look(look, choice.winner.number if choice else None)
        if tables and plan.study.trains:
            self.train("The tables' models", tables[0].inputs)
        self.compute("Refit, test and gallery sets" if test else "Gallery sets", last, one_run)

        training = training_results(plan, choice, inputs.output(test)) if choice and test else None
        filled = found(inputs, tables)[0] if tables else []
        results = collect_results(plan, found(inputs, sets), filled, training, self.records.looks())
        return Finished(results, inputs.output(export), lambda own: report_files(own, None))

    def _starts(self, plain: dict[str, Any], mirrored: dict[str, Any]) -> list[Start]:
        """The best gallery set of each size, without and with mirrors, and the paper's set."""
        candidates = self.plan.candidates
        starts = [
            (candidates.named(step["text"]), mirror)
            for mirror, sets in ((False, plain), (True, mirrored))
            for step in sets["frontier"]
        ]
        starts += [(candidates.papers, False)] if candidates.papers else []
        return sorted(starts, key=lambda start: len(start[0]))

    def _test_and_export(self, choice: SetChoice) -> tuple[Stage, Stage]:
        plan, graph, params = self.plan, self.plan.graph, choice.winner.params
        tuning, enrolment, refit = plan.tuning(params), plan.enrolment(params), None
        models = {"untrained": (None, None, enrolment), "finetuned": (tuning, None, enrolment)}
        if epochs := choice.winner.best_epoch - 1:
            settings = plan.reconstruction(params).model_copy(update={"epochs": epochs})
            refit = graph.refit(tuning, settings)
        # The reference differs from the fine-tuned winner only in its poses.
        trained = choice.model != "untrained"
        everything: Params = {**params, "poses": "all", "mirror": False}
        reference = plan.tuning(everything), None, plan.enrolment(everything)
        extra = {"reconstruction": (tuning, refit, enrolment)} if refit else {}
        return (
            graph.test({**models, **extra, "all_poses": reference}),
            graph.export(
                tuning if trained else None, refit if choice.model == "reconstruction" else None
            ),
        )

    def _gallery_sets(self, choice: SetChoice | None) -> list[Stage]:
        """Without mirrors and with them, for the exported model before any reconstruction."""
        plan, graph = self.plan, self.plan.graph
        if not plan.study.trains:
            return plan.before_search()
        folds, tuning = [], None
        if choice and choice.model != "untrained":
            folds, tuning = (
                plan.trial_stages(choice.winner.params),
                plan.tuning(choice.winner.params),
            )
        counting = plan.study.settings.poses.for_counting()
        return [graph.final_sets(folds, graph.testing(tuning), counting, m) for m in (False, True)]
