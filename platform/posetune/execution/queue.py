"""Hands stages to whichever Train run is free, as soon as their inputs are stored."""

from collections.abc import Mapping, Set


class StageQueue:
    """Stages are named by key, and runs by number."""

    def __init__(self, inputs: Mapping[str, Set[str]]) -> None:
        self._waiting = dict(inputs)
        self._taken: dict[int, str] = {}

    def take(self, run: int, finished: str) -> str | None:
        """The run's next stage, an empty key if it must wait for inputs, or `None` at the end.

        A run that was lost and started again has finished nothing, and gets the stage that it had.
        """
        if self._taken.get(run) == finished:
            del self._taken[run]
        if run not in self._taken:
            unfinished = {*self._waiting, *self._taken.values()}
            ready = (key for key, inputs in self._waiting.items() if inputs.isdisjoint(unfinished))
            if not (key := next(ready, "")):
                return key if self._waiting else None
            del self._waiting[key]
            self._taken[run] = key
        return self._taken[run]

    def close(self) -> None:
        """Each run ends after the stage that it has."""
        self._waiting.clear()
