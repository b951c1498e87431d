"""Repeats a chore while the main thread waits on Ray."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread


@contextmanager
def every(seconds: float, chore: Callable[[], None]) -> Iterator[None]:
    stop = Event()

    def repeat() -> None:
        while not stop.wait(seconds):
            # A chore only watches the store. If that is away for a moment, the next turn will do.
            with suppress(OSError):
                chore()

    thread = Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
