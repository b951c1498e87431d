"""What the plan of any kind of study can say."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from poseface.errors import InputError
from poseface.location import Location
from posetune.study.data import Source
from posetune.study.graph import BaseGraph, Graph
from posetune.study.networks import check_networks
from posetune.study.schema import BaseStudy
from posetune.study.space import Params, show
from posetune.study.stage import ByContent, Stage
from posetune.study.trial import Trial


@dataclass(frozen=True)
class BasePlan(ABC):
    study: BaseStudy[Any]
    graph: BaseGraph
    sources: tuple[Source, ...]
    audit: dict[str, Any]
    """The target's people and images by pose, and what is left out of training."""

    DECIDE_A_TRIAL: ClassVar[tuple[str, ...]]
    """The beginnings of those settings' keys."""
    FREE_TO_CHANGE: ClassVar[tuple[str, ...]] = ("search.trials",)
    TRAINING_KINDS: ClassVar[tuple[str, ...]]

    @property
    def synthetic(self) -> bool:
        """Whether results are measured on rendered faces."""
        return self.sources[-1].synthetic

    @property
    @abstractmethod
    def trials(self) -> int: ...

    @property
    @abstractmethod
    def trains_whole_networks(self) -> bool:
        """Whether a trial does, and so needs Ray Train."""

    @abstractmethod
    def before_search(self) -> list[Stage]:
        """What every trial shares."""

    def known_stages(self) -> list[Stage]:
        """What will be needed, whatever the search finds."""
        return self.before_search()

    @abstractmethod
    def trial_stages(self, params: Params) -> list[Stage]:
        """What the trial with these params must compute for itself."""

    @property
    def user_files(self) -> list[tuple[Location, str]]:
        """The place and the hash of each table, file and folder that the study names."""
        tested = self.graph.test_tables if isinstance(self.graph, Graph) else ()
        tables = [*self.graph.tables, *(each.table for each in tested)]
        stored = [(table.value, table.content) for table in tables if isinstance(table, ByContent)]
        return [*stored, *self.graph.files.values()]

    def surviving(self, failures: Mapping[str, str]) -> Self:
        """What is still to be run, now that the stages with these keys have diverged."""
        return self

    def undrawn(self, trials: Sequence[Trial]) -> int:
        """Those whose records were deleted count, even if the budget has since been lowered."""
        return max([self.trials, *(trial.number + 1 for trial in trials)]) - len(trials)

    def trials_left(self, trials: Sequence[Trial]) -> int:
        return self.undrawn(trials) + sum(trial.state == "running" for trial in trials)

    def definition(self) -> dict[str, Any]:
        """All that gives a trial its meaning. A study continues only while this stays the same."""
        definition = {
            key: self._by_content(value) if isinstance(value, str | tuple) else value
            for key, value in self.study.flat().items()
            if key.startswith(self.DECIDE_A_TRIAL) and key not in self.FREE_TO_CHANGE
        }
        plugins = sorted(
            name for name in self.graph.code if ":" in name and name in str(definition)
        )
        code = [self.graph.code[name] for name in (*self.TRAINING_KINDS, *plugins)]
        return definition | {
            "data": "; ".join(
                f"{source.faces} faces of {source.people} people, hash {source.digest[:16]}"
                for source in self.sources
            ),
            "people in each split": short_hash([self.graph.split, self.graph.barred]),
            "training code": short_hash(code),
        }

    def _by_content(self, value: object) -> str:
        """With each file's hash in place of its name, alone or in a list, so that it can move."""
        text = show(value)
        for name, (_, digest) in self.graph.files.items():
            text = re.sub(
                rf"(?<![^\[ =]){re.escape(name)}(?![^\],])", f"sha256 {digest[:16]}", text
            )
        return text

    def check_networks(self, timm: bool = True) -> None:
        check_networks([self.study], timm)


def check_batch(study: BaseStudy[Any], key: str, a_worker: int) -> None:
    resources = study.settings.resources
    most = max(resources.embedding.workers, resources.reconstruction.workers)
    if (size := min(study.possible(key))) < a_worker * most:
        raise InputError(
            f"{key} is shared by {most} workers: it must be {a_worker * most} or more, not {size}."
        )


def short_hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
