"""An arm: one variant of a study with one seed. A study that is no ablation has a single arm."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self

from poseface.errors import InputError
from poseface.evaluation.scores import Score
from poseface.settings import Idle
from posetune.errors import StudyError
from posetune.study.graph import Graph
from posetune.study.pipeline import Pipeline
from posetune.study.schema import CommonSettings
from posetune.study.search.settings import SearchSettings
from posetune.study.space import Params
from posetune.study.stage import Stage
from posetune.study.study import Study
from posetune.study.trial import Trial

Found = Callable[[Stage], Any]
"""Gives what a stored stage found."""
Histories = Callable[[Stage], Any]
"""Gives a stored stage's history."""


class Searching(Protocol):
    def ask(self) -> Trial: ...

    def tell(self, trial: Trial) -> None: ...


@dataclass(frozen=True)
class Winner:
    """What an arm's search chose, on validation alone."""

    trial: Trial | None
    pipeline: Pipeline
    held_out: dict[str, float]
    """By model, from the least trained: the validation score, with the trial and epoch chosen on
    other people than they are scored on."""
    front: Sequence[Trial] = ()
    """With two objectives: the trials that no trial as cheap beats, from the cheapest."""
    untrained: Score | None = None
    forgetful: tuple[str, ...] = ()
    """The models that have become too much worse on sharp probes."""
    start: tuple[Pipeline, str] | None = None
    """The model that the study would have had without its search."""

    @property
    def model(self) -> str:
        """The one to export. `max` keeps the first of equals, which is the least trained."""
        allowed = (model for model in self.held_out if model not in self.forgetful)
        return max(allowed, key=lambda model: round(self.held_out[model], 9))

    @property
    def last_model(self) -> str:
        """An ablation tests what a variant trained, even where a study would export less."""
        return self.pipeline.models[-1 if self.trial else 0]


@dataclass(frozen=True)
class Tests:
    """The stages that judge a winner."""

    test: Stage
    others: dict[str, list[Stage]] = field(default_factory=dict)
    """Each leaves a `found.json`."""
    start: str | None = None
    """Which of the test's models is the winner's `start`."""

    @property
    def stages(self) -> list[Stage]:
        return [self.test, *(stage for own in self.others.values() for stage in own)]


@dataclass(frozen=True)
class Arm[S: CommonSettings](ABC):
    study: Study[S]
    graph: Graph
    variant: str = field(default="", kw_only=True)
    probes_a_person: float = field(default=0, kw_only=True)
    """In the test."""

    KIND: ClassVar[str]
    DECIDE_A_TRIAL: ClassVar[tuple[str, ...]]
    """The beginnings of those settings' keys, besides the sections that can be searched."""
    FREE_TO_CHANGE: ClassVar[tuple[str, ...]] = (
        "search.trials",
        "search.minutes",
        "search.tolerance",
        "split.outer",
    )
    BEFORE_SEARCH: ClassVar[str]
    """What progress calls that step."""

    @property
    def name(self) -> tuple[str, int]:
        return self.variant, self.graph.seed

    def with_seed(self, seed: int) -> Self:
        """Only training and the search take it. The split is everyone's."""
        study = replace(self.study, settings=self.study.settings.with_(seed=seed))
        return replace(self, study=study, graph=replace(self.graph, seed=seed))

    @cached_property
    def idle(self) -> Idle:
        """The settings that cannot affect the result of any trial."""
        first, *others = map(self.idle_at, self.study.cases)
        return {key: why for key, why in first.items() if all(key in own for own in others)}

    def pipelines(self) -> list[Pipeline]:
        """Between them, they use every choice that a trial can make."""
        return list(dict.fromkeys(map(self.pipeline_at, self.study.cases)))

    def known_stages(self) -> list[Stage]:
        """What will be needed, whatever the search finds."""
        return self.before_search()

    def trial_stages(self, params: Params) -> list[Stage]:
        """What the trial with these params must compute for itself."""
        return self.trial(params).inputs

    def cost_stages(self, params: Params) -> list[Stage]:
        """What measures the second objective, unless the trial's own record does."""
        return []

    @property
    def pruning(self) -> SearchSettings | None:
        """With the pruner named, if trials are pruned."""
        return None

    @property
    def races_networks(self) -> bool:
        """Whether it is a trial's first stage that is pruned, and not its second."""
        return False

    @property
    def most_epochs(self) -> int:
        """Of any trial's first stage."""
        return int(max(self.study.possible(f"{self.study.settings.FIRST.SECTION}.epochs")))

    def unlabelled(self) -> Idle:
        """The weights of the terms that the training faces have no labels for."""
        return {}

    def before_test(self, winner: Winner) -> list[Stage]:
        """Whole networks that are better trained side by side than by the one run that tests."""
        return []

    def judged(self, winner: Winner, history: Histories) -> Winner:
        """With what `before_test` found."""
        return winner

    @cached_property
    @abstractmethod
    def trials(self) -> int:
        """The budget."""

    @property
    @abstractmethod
    def trains_whole_networks(self) -> bool:
        """Whether a trial does, and so needs Ray Train."""

    @abstractmethod
    def idle_at(self, settings: S) -> Idle: ...

    @abstractmethod
    def pipeline_at(self, settings: S) -> Pipeline: ...

    @abstractmethod
    def before_search(self) -> list[Stage]:
        """What every trial shares."""

    @abstractmethod
    def search(
        self, trials: Sequence[Trial], found: Found, earlier: Sequence[Params] = ()
    ) -> Searching:
        """Resumed from its stored trials. Only this loads Optuna, which planning does without."""

    @abstractmethod
    def trial(self, params: Params) -> Stage: ...

    @abstractmethod
    def typical_trials(self, count: int) -> list[tuple[int, Params]]:
        """For an estimate of time: how many of this many trials cost like each of some."""

    @abstractmethod
    def winner(self, trials: Sequence[Trial], history: Histories) -> Winner: ...

    @abstractmethod
    def pipeline_of(self, trial: Trial) -> Pipeline:
        """It stops where the trial was at its best."""

    @abstractmethod
    def tests(self, winner: Winner) -> Tests: ...

    @abstractmethod
    def probes(self) -> list[Any]:
        """What decides them, besides the test people's faces."""


def complete_trials(trials: Sequence[Trial]) -> list[Trial]:
    if complete := [trial for trial in trials if trial.state == "complete"]:
        return complete
    first = next(trial for trial in trials if trial.error)
    raise StudyError(f"Every trial failed. The first, trial {first.number}: {first.error}")


def check_batches(study: Study[Any]) -> None:
    settings, resources = study.settings, study.settings.resources
    most = max(resources.embedding.workers, resources.reconstruction.workers)
    # The first stage's batch norm needs two faces.
    for method, a_worker in ((settings.FIRST, 2), (settings.SECOND, 1)):
        if (size := min(study.possible(key := f"{method.SECTION}.batch_size"))) < a_worker * most:
            raise InputError(
                f"{key} is shared by {most} workers: it must be {a_worker * most} or more, "
                f"not {size}."
            )
