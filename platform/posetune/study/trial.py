"""The record of one trial."""

from collections.abc import Container
from itertools import count
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from poseface.evaluation.scores import Score, objective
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
    def objective(self) -> float:
        return objective(self.score)


def free_number(taken: Container[int]) -> int:
    """The lowest, so that a trial whose record was deleted is made again in its place."""
    return next(number for number in count() if number not in taken)
