"""The queue between those who want work done and the Train runs that do it."""

import asyncio
from dataclasses import dataclass, field

_STARTS_THAT_MAY_FAIL = 2


@dataclass
class _Job:
    work: bytes
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    error: Exception | None = None


class Jobs:
    """It runs as a Ray actor. Each Train run has a number, and holds one job at most."""

    def __init__(self) -> None:
        self._jobs: dict[str, _Job] = {}
        self._waiting: list[str] = []
        self._taken: dict[int, str] = {}
        self._changed = asyncio.Condition()
        self._runs = self._failed_starts = 0

    async def run(self, key: str, work: bytes) -> Exception | None:
        """Waits, and gives the error if there was one. A caller that was lost may ask again."""
        if not (job := self._jobs.get(key)):
            job = self._jobs[key] = _Job(work)
            self._waiting.append(key)
            await self._tell_runs()
        await job.ended.wait()
        return job.error

    async def take(self, run: int) -> bytes | None:
        """Waits for the run's next job. `None` tells it to end."""
        self._failed_starts = 0
        async with self._changed:
            # A run that died as it waited may have been given a job, which its successor takes.
            await self._changed.wait_for(
                lambda: run in self._taken or self._waiting or run >= self._runs
            )
        if run not in self._taken:
            if run >= self._runs:
                return None
            self._taken[run] = self._waiting.pop(0)
        return self._jobs[self._taken[run]].work

    async def finish(self, run: int, error: Exception | None) -> None:
        """Of the run's job. An error without a job is the run's own, and may be anyone's."""
        if run in self._taken:
            self._end(self._taken.pop(run), error)
            return
        self._failed_starts += 1
        while self._failed_starts > _STARTS_THAT_MAY_FAIL and self._waiting:
            self._end(self._waiting.pop(), error)

    async def keep(self, runs: int) -> None:
        """The runs with higher numbers end once they are free."""
        self._runs = runs
        await self._tell_runs()

    def _end(self, key: str, error: Exception | None) -> None:
        job = self._jobs.pop(key)
        job.error = error
        job.ended.set()

    async def _tell_runs(self) -> None:
        async with self._changed:
            self._changed.notify_all()
