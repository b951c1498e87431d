"""The steps of a study of Peng et al.'s method."""

from posetune.report.files import Files, report_files
from posetune.report.probes import stack_probes
from posetune.report.results import Outcome, collect_results
from posetune.report.schema import Results
from posetune.runner.run import Finished, Run, found, one_run
from posetune.store.inputs import Inputs
from posetune.study.choice import choose_model, find_winner
from posetune.study.graph import MODELS
from posetune.study.plan import Plan
from posetune.study.replay import importance
from posetune.study.search import Search


class ReconstructionRun(Run[Plan]):
    def work(self, inputs: Inputs) -> Finished:
        plan, graph = self.plan, self.plan.graph
        self.train("Embedding stage", plan.before_search())
        trials = self.search(lambda trials: Search(plan.study, trials), plan)

        winner = find_winner(plan.study, trials)
        settings, baseline = winner.settings, graph.baseline(winner.settings)
        self.train("The winner's embedding stage", [graph.refit_inputs(settings), baseline])
        untrained = inputs.record(baseline).history[0]["score"]
        choice = choose_model(trials, untrained)

        test, protocols = graph.test(settings), graph.protocols(settings)
        export = graph.export(choice.model, settings)
        self.records.note_look(test.key, winner.trial.number)
        self.compute("Refit, test and export", [test, *protocols, export], one_run)
        tested, looks = inputs.output(test), self.records.looks()
        outcome = Outcome(winner, untrained, choice, tested, found(inputs, protocols), looks)

        def files(results: Results) -> Files:
            probes = stack_probes([(model, graph.seed, tested, model) for model in MODELS])
            return Files(report_files(results, None).shared, probes)

        return Finished(
            collect_results(plan, outcome),
            inputs.output(export),
            files,
            lambda: {"importance": importance(trials, plan.study.space)},
        )
