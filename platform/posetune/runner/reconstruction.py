"""The steps of a study of Peng et al.'s method."""

from typing import Any

from poseface.location import Location
from posetune.execution.cluster import Cluster
from posetune.report.page import render_page
from posetune.report.results import Outcome, collect_results
from posetune.runner.run import Run, one_run
from posetune.store.inputs import Inputs
from posetune.study.choice import choose_model, find_winner
from posetune.study.plan import Plan
from posetune.study.search import Search


class ReconstructionRun(Run[Plan]):
    render = staticmethod(render_page)

    def work(self, inputs: Inputs) -> tuple[dict[str, Any], Location]:
        plan, graph = self.plan, self.plan.graph
        self.compute("Embedding stage", plan.before_search(), Cluster.for_embedding)
        trials = self.search(lambda trials: Search(plan.study, trials))

        winner = find_winner(plan.study, trials)
        baseline = graph.baseline(winner.embedding)
        trunk = graph.features(winner.embedding, fold=None)
        self.compute("The winner's embedding stage", [trunk, baseline], Cluster.for_embedding)
        untrained = inputs.record(baseline).history[0]["score"]
        choice = choose_model(trials, untrained)

        test = graph.test(winner.embedding, winner.reconstruction)
        export = graph.export(choice.model, winner.embedding, winner.reconstruction)
        self.records.note_look(test.key, winner.trial.number)
        self.compute("Refit, test and export", [test, export], one_run)
        looks = self.records.looks()
        outcome = Outcome(trials, winner, untrained, choice, inputs.output(test), looks)
        return collect_results(plan, outcome), inputs.output(export)
