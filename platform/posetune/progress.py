"""Progress with the time left: live bars on a terminal, and plain lines in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

_LOG_LINE_EVERY_S = 15

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


class Phase:
    """One step of a command, made of `total` like units."""

    def __init__(self, bars: Progress, title: str, unit: str, total: int, done: int) -> None:
        self._bars, self._title, self._unit = bars, title, unit
        self._total, self._done = total, done
        self._first: tuple[float, int] | None = None
        self._seconds_a_unit: float | None = None
        self._advanced_at = self._logged_at = time.monotonic()
        self._note = ""
        self._task = bars.add_task(title, total=total or None, completed=done, status=self.status())

    def update(self, done: int, note: str = "") -> None:
        now = time.monotonic()
        if done < self._done:  # Work that was cut short is being done again.
            self._first = None
        if done > self._done:
            # The rate is taken from the first unit on, which leaves out the workers' start-up.
            if self._first:
                self._seconds_a_unit = (now - self._first[0]) / (done - self._first[1])
            self._first = self._first or (now, done)
            self._advanced_at = now
        self._done, self._note = done, note
        self._bars.update(self._task, completed=done, status=self.status())
        if not console.is_terminal and now - self._logged_at > _LOG_LINE_EVERY_S:
            self._logged_at = now
            console.print(f"{self._title}: {self.status() or 'working'}")

    def status(self) -> str:
        parts = [f"{self._done}/{self._total} {self._unit}" if self._total else "", self._note]
        if self._seconds_a_unit and self._done < self._total:
            left = self._seconds_a_unit * (self._total - self._done)
            left -= min(time.monotonic() - self._advanced_at, self._seconds_a_unit)
            parts.append(f"{timedelta(seconds=round(left))} left")
        return ", ".join(filter(None, parts))


@contextmanager
def phase(title: str, unit: str = "", total: int = 0, done: int = 0) -> Iterator[Phase]:
    started = time.monotonic()
    bars = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=20),
        TimeElapsedColumn(),
        TextColumn("{task.fields[status]}", markup=False),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
    )
    if not console.is_terminal:
        console.print(f"{title}...")
    with bars:
        yield (shown := Phase(bars, title, unit, total, done))
    summary = filter(None, [f"done in {time.monotonic() - started:.0f} s", shown.status()])
    console.print(f"{title}: {', '.join(summary)}")
