"""The steps of any study. Each serves every arm at once, so what they share runs once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from poseface.location import Location
from posetune.errors import StudyError
from posetune.progress import console
from posetune.report.results.outcome import Outcome
from posetune.runner.work import Work
from posetune.store.budget import ended_by
from posetune.store.inputs import Inputs
from posetune.store.looks import note_look
from posetune.study.ablation.search import AblationSearch
from posetune.study.arm import Arm, Searching, Tests, Winner
from posetune.study.frontal.arm import FrontalArm
from posetune.study.plan import ArmName, first_failure
from posetune.study.space import Params
from posetune.study.stage import Stage, short_hash, with_inputs
from posetune.study.trial import Trial


@dataclass(frozen=True)
class Finished:
    outcomes: list[Outcome]
    best: Outcome
    failed: dict[ArmName, str]
    export: Location
    pictures: Any
    """What the inspection found, if there was one."""
    outer: list[list[Outcome]]
    """The outcomes of each other outer fold."""


class Steps:
    def __init__(self, work: Work, inputs: Inputs) -> None:
        self._work, self._inputs, self._plan = work, inputs, work.plan
        self._failed: dict[ArmName, str] = {}
        self._winners: dict[ArmName, Winner] = {}
        self._trials = 0

    def run(self) -> Finished:
        outcomes, best = self.tested(hands_over=True), self._best()
        export, *inspection = self._handover(best)
        return Finished(
            [*outcomes.values()],
            outcomes[best.name],
            self._failed,
            self._inputs.output(export),
            next(map(self._found, inspection), None),
            [*self._outer_folds()],
        )

    def tested(self, hands_over: bool = False) -> dict[ArmName, Outcome]:
        """Search, and test each arm's winner. An outer fold needs nothing but that test."""
        work, winners = self._work, self._winners
        work.render_heads()
        self._for_all(self._plan.common.BEFORE_SEARCH, lambda arm: arm.before_search(), work.train)
        self._search()

        def before_test(arm: Arm[Any]) -> list[Stage]:
            return arm.before_test(winners[arm.name])

        self._for_all("Training on all but the test people", before_test, work.train)
        for arm in self._arms():
            winners[arm.name] = arm.judged(winners[arm.name], self._history)
        tests = {arm.name: arm.tests(winners[arm.name]) for arm in self._arms()}
        tests = {
            name: own if hands_over else replace(own, others={}) for name, own in tests.items()
        }
        self._note_look([*tests.values()])

        def last(arm: Arm[Any]) -> list[Stage]:
            is_exported = hands_over and arm is self._best()
            return tests[arm.name].stages + (self._handover(arm) if is_exported else [])

        title = "Refit, test and export" if hands_over else "Refit and test"
        self._for_all(title, last, work.train if self._plan.ablation else work.on_warm_runs)
        return {
            arm.name: Outcome(
                arm,
                winners[arm.name],
                self._inputs.output(tests[arm.name].test),
                {name: [*map(self._found, own)] for name, own in tests[arm.name].others.items()},
                tests[arm.name].start,
            )
            for arm in self._arms()
        }

    def _outer_folds(self) -> Iterator[list[Outcome]]:
        """A user who has ended the search early is not kept waiting for more of them."""
        if not self._plan.outer or ended_by(self._work.records) == "user":
            return
        plans = self._plan.outer_plans(self._trials)
        for fold, plan in enumerate(plans, start=1):
            work = self._work.for_outer(plan, fold)
            if plan.trials_left(work.records.trials()):
                console.print(f"Outer cross-validation, fold {fold + 1} of {len(plans) + 1}")
            yield [*Steps(work, self._inputs).tested().values()]

    def _search(self) -> None:
        plan = replace(self._plan, arms=self._arms()) if self._failed else self._plan

        def resume(trials: Sequence[Trial], earlier: Sequence[Params]) -> Searching:
            if plan.ablation:
                return AblationSearch(plan, trials, self._found)
            return plan.common.search(trials, self._found, earlier)

        trials = self._work.search(resume, plan)
        self._trials = len(trials)
        for arm in plan.arms:
            try:
                self._winners[arm.name] = arm.winner(plan.trials_of(arm, trials), self._history)
            except StudyError as error:
                if not plan.ablation:
                    raise
                self._failed[arm.name] = str(error)
                console.print(f"In the variant {arm.variant}, with seed {arm.graph.seed}: {error}")

    def _note_look(self, tests: Sequence[Tests]) -> None:
        plan, trial = self._plan, None
        if plan.ablation:
            key = f"tests-{short_hash([own.test.key for own in tests])}"
        else:
            (own,), trial = tests, self._winners[plan.common.name].trial
            # The count of gallery sets is a look too.
            key = "-".join(stage.key for stage in (*own.others.get("sets", [])[:1], own.test))
        number = trial.number if trial else None
        note_look(self._work.records, key, number, plan.graph.tested, plan.sources[-1])

    def _handover(self, arm: Arm[Any]) -> list[Stage]:
        winner = self._winners[arm.name]
        inspects = self._plan.ablation and isinstance(arm, FrontalArm)
        export = arm.graph.export(winner.pipeline, winner.model)
        return [export, arm.graph.inspection(winner.pipeline)] if inspects else [export]

    def _best(self) -> Arm[Any]:
        """The first seed of the best variant. Held out, or the luck of a search would decide it."""
        arms = self._arms()
        scores = [(arm.variant, [*self._winners[arm.name].held_out.values()][-1]) for arm in arms]
        return max(arms, key=lambda arm: fmean(s for name, s in scores if name == arm.variant))

    def _arms(self) -> tuple[Arm[Any], ...]:
        if arms := tuple(arm for arm in self._plan.arms if arm.name not in self._failed):
            return arms
        (name, seed), cause = next(iter(self._failed.items()))
        raise StudyError(f"Every variant failed. {name}, with seed {seed}: {cause}")

    def _for_all(
        self,
        title: str,
        needs_of: Callable[[Arm[Any]], list[Stage]],
        compute: Callable[[str, Sequence[Stage]], None],
    ) -> None:
        """Compute what the arms need. An ablation goes on without those whose stages diverge."""
        while True:
            diverged = self._work.records.failures() if self._plan.ablation else {}
            needs = {arm.name: needs_of(arm) for arm in self._arms()}
            if failed := {n: why for n in needs if (why := first_failure(needs[n], diverged))}:
                self._failed |= failed
                continue
            for (variant, seed), own in needs.items() if self._plan.ablation else ():
                self._work.name_stages(own, f"{variant}, seed {seed}")
            try:
                return compute(title, [stage for own in needs.values() for stage in own])
            except StudyError as error:
                if not self._plan.ablation:
                    raise
                if self._work.records.failures() == diverged:
                    raise _naming_variants(error, needs) from error.__cause__
                console.print(f"{error}. The ablation goes on without what needs that.")

    def _history(self, stage: Stage) -> Any:
        return self._inputs.record(stage).history

    def _found(self, stage: Stage) -> Any:
        return (self._inputs.output(stage) / "found.json").read_json()


def _naming_variants(error: StudyError, needs: dict[ArmName, list[Stage]]) -> StudyError:
    """Those that need the stage whose key is in the message."""
    at_fault = (
        name
        for (name, _), own in needs.items()
        if any(s.key in str(error) for s in with_inputs(own))
    )
    names = " and ".join(dict.fromkeys(at_fault))
    return StudyError(f"In the variant {names}: {error}") if names else error
