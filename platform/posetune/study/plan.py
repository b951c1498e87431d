"""A study's plan: its arms, over one split of its data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from poseface.location import Location
from posetune.study.ablation.schema import Ablation
from posetune.study.arm import Arm
from posetune.study.data import Source
from posetune.study.definition import Definition, define
from posetune.study.graph import Graph
from posetune.study.reach import Code, code_of
from posetune.study.sizing import Needs, Sizes
from posetune.study.space import Params
from posetune.study.stage import ByContent, Stage, short_hash, with_inputs
from posetune.study.study import Study
from posetune.study.trial import Trial

ArmName = tuple[str, int]
"""A variant and a seed."""


@dataclass(frozen=True)
class Plan:
    study: Study[Any]
    variants: dict[str, Arm[Any]]
    """With the study's own seed. A study that is no ablation has one, whose name is empty."""
    arms: tuple[Arm[Any], ...]
    """Those that are still to be run or reported."""
    sources: tuple[Source, ...]
    audit: dict[str, Any]
    """The target's people and images by pose, and what is left out of training."""
    sizes: Sizes
    outer: tuple[Graph, ...] = ()
    """The other folds of an outer cross-validation, each with test people of its own."""

    def outer_plans(self, trials: int) -> list[Plan]:
        """Each searches for itself, with at most this many trials an arm."""

        def moved(arm: Arm[Any], graph: Graph) -> Arm[Any]:
            search = (settings := arm.study.settings).search
            settings = settings.with_(search=search.with_(trials=min(search.trials, trials)))
            study = replace(arm.study, settings=settings)
            return replace(arm, study=study, graph=replace(graph, seed=arm.graph.seed))

        return [
            replace(
                self,
                variants={name: moved(arm, graph) for name, arm in self.variants.items()},
                arms=tuple(moved(arm, graph) for arm in self.arms),
                outer=(),
            )
            for graph in self.outer
        ]

    @property
    def ablation(self) -> Ablation | None:
        return self.study if isinstance(self.study, Ablation) else None

    @property
    def common(self) -> Arm[Any]:
        """For what all arms share."""
        return next(iter(self.variants.values()))

    @property
    def graph(self) -> Graph:
        return self.common.graph

    @property
    def synthetic(self) -> bool:
        """Whether results are measured on rendered faces."""
        return self.sources[-1].synthetic

    @property
    def trials(self) -> int:
        return sum(arm.trials for arm in self.arms)

    @property
    def trains_whole_networks(self) -> bool:
        return any(arm.trains_whole_networks for arm in self.variants.values())

    @cached_property
    def needs(self) -> Needs:
        pipelines = [own for arm in self.variants.values() for own in arm.pipelines()]
        return Needs.of(self.sizes, pipelines, self.study.settings.resources)

    @property
    def test_digest(self) -> str:
        """Studies with the same one have the same probes, and so can be paired."""
        graph = self.graph
        faces = [self.sources[-1].digest, graph.tested, graph.barred[-1], graph.captures]
        return short_hash([faces, *self.common.probes()])

    @property
    def user_files(self) -> list[tuple[Location, str]]:
        """The place and the hash of each table, file and folder that the study names."""
        tables = [*self.graph.tables, *(each.table for each in self.graph.test_tables)]
        stored = [(table.value, table.content) for table in tables if isinstance(table, ByContent)]
        return [*stored, *self.graph.pins.files.values()]

    @cached_property
    def training_roots(self) -> frozenset[str]:
        """Where the code of any trial or refit starts."""
        roots: set[str] = set()
        for arm in self.variants.values():
            for pipeline in arm.pipelines():
                waiting = [arm.graph.trial(pipeline, from_untrained=True)]
                waiting += [arm.graph.refit(pipeline)] if pipeline.second else []
                while waiting:
                    roots |= (stage := waiting.pop()).roots
                    waiting += stage.inputs
        return frozenset(roots)

    @cached_property
    def training_code(self) -> Code:
        return code_of(self.training_roots)

    def definition(self) -> Definition:
        return define(self.study, [*self.variants.values()], self.sources, self.training_code)

    def arm_of(self, params: Params) -> Arm[Any]:
        if not self.ablation:
            return self.common
        return self.variants[params["variant"]].with_seed(params["seed"])

    def name_of(self, trial: Trial) -> ArmName:
        return arm_name(trial) if self.ablation else self.common.name

    def trials_of(self, arm: Arm[Any], trials: Sequence[Trial]) -> list[Trial]:
        return [trial for trial in trials if not self.ablation or arm_name(trial) == arm.name]

    def before_search(self) -> list[Stage]:
        stages = (stage for arm in self.arms for stage in arm.before_search())
        return list({stage.key: stage for stage in stages}.values())

    def known_stages(self) -> list[Stage]:
        return [stage for arm in self.arms for stage in arm.known_stages()]

    def trial_stages(self, params: Params) -> list[Stage]:
        return self.arm_of(params).trial_stages(params)

    def surviving(self, failures: Mapping[str, str]) -> Self:
        """What an ablation still runs, now that the stages with these keys have diverged."""
        if not (self.ablation and failures):
            return self
        arms = (arm for arm in self.arms if not first_failure(arm.before_search(), failures))
        return replace(self, arms=tuple(arms))

    def lacks(self, arm: Arm[Any], trials: Sequence[Trial]) -> int:
        return max(0, arm.trials - len(self.trials_of(arm, trials)))

    def undrawn(self, trials: Sequence[Trial]) -> int:
        """Those whose records were deleted count, even if the budget has since been lowered."""
        lacking = sum(self.lacks(arm, trials) for arm in self.arms)
        deleted = max((trial.number + 1 for trial in trials), default=0) - len(trials)
        return lacking if self.ablation else max(lacking, deleted)

    def trials_left(self, trials: Sequence[Trial]) -> int:
        return self.undrawn(trials) + sum(trial.state == "running" for trial in trials)


def own_trials(arm: ArmName, trials: Sequence[Trial]) -> list[Trial]:
    """Of an ablation, as the arm's own search knows them: numbered from 0, and without its name."""
    own = (trial for trial in trials if arm_name(trial) == arm)
    return [
        trial.with_(
            number=number,
            params={k: v for k, v in trial.params.items() if k not in ("variant", "seed")},
        )
        for number, trial in enumerate(own)
    ]


def first_failure(stages: Sequence[Stage], failures: Mapping[str, str]) -> str | None:
    """Why these stages cannot be computed, given the errors of those that diverged, by key."""
    return next((failures[s.key] for s in with_inputs(stages) if s.key in failures), None)


def arm_name(trial: Trial) -> ArmName:
    return trial.params["variant"], trial.params["seed"]
