"""The record of one trial."""

from collections.abc import Container, Iterable
from itertools import count
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from poseface.evaluation.scores import Score, objective, value_of
from poseface.training.stopping import best_epoch
from posetune.study.space import Params


class Trial(BaseModel):
    """Stored when its params are drawn, so that a resumed search runs the same trial."""

    model_config = ConfigDict(frozen=True)

    number: int
    params: Params
    state: Literal["running", "complete", "pruned", "failed"] = "running"
    history: list[dict[str, Any]] = []
    """From epoch 0, which is the embedding stage's model."""
    network_curve: dict[int, float] = {}
    """Where whole networks are pruned, the objective at each step that the pruner saw."""
    network_epochs: int = 0
    """How many those trained, over all folds."""
    cost: float | None = None
    """The second objective."""
    error: str | None = None
    started: float
    """Unix time."""
    seconds: float | None = None
    versions: dict[str, str] = {}
    precision: str | None = None
    """The number format that it was really computed in. The first release recorded neither."""

    def with_(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    @property
    def is_scored(self) -> bool:
        return self.state in ("complete", "pruned")

    @property
    def is_partial(self) -> bool:
        """Whether it was pruned before its first stage ended. Its score is then of one fold."""
        return self.state == "pruned" and len(self.history) == 1

    @property
    def curve(self) -> dict[int, float]:
        """What a pruner judges it by."""
        if self.network_epochs:
            return self.network_curve
        return {n: objective(each["score"]) for n, each in enumerate(self.history) if n}

    @property
    def epochs(self) -> int:
        return max(len(self.history) - 1, 0)

    @property
    def best_epoch(self) -> int:
        return best_epoch(self.history)

    @property
    def score(self) -> Score:
        """At the best epoch, which all folds share."""
        score: Score = self.history[self.best_epoch]["score"]
        return score

    @property
    def value(self) -> float:
        return value_of(self.score)

    @property
    def objective(self) -> float:
        return objective(self.score)


def free_number(taken: Container[int]) -> int:
    """The lowest, so that a trial whose record was deleted is made again in its place."""
    return next(number for number in count() if number not in taken)


def pareto_front(trials: Iterable[Trial]) -> list[Trial]:
    """The complete trials that no trial as cheap beats, from the cheapest."""
    front: list[Trial] = []
    complete = (trial for trial in trials if trial.state == "complete")
    for trial in sorted(complete, key=lambda trial: (trial.cost or 0, -trial.objective)):
        if not front or round(trial.value, 9) > round(front[-1].value, 9):
            front.append(trial)
    return front
