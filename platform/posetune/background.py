"""Repeats a chore while the main thread waits on Ray."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread, main_thread

from posetune.errors import StudyError


@contextmanager
def every(seconds: float, chore: Callable[[], None]) -> Iterator[None]:
    """A chore that raises `StudyError` interrupts the block, which then raises that error."""
    stop = Event()
    errors: list[StudyError] = []

    def repeat() -> None:
        try:
            while not stop.wait(seconds):
                # If the store is away for a moment, the next turn will do.
                with suppress(OSError):
                    chore()
        except StudyError as error:
            if not stop.is_set():
                errors.append(error)
                signal.pthread_kill(main_thread().ident or 0, signal.SIGINT)

    thread = Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    except KeyboardInterrupt:
        if errors:
            raise errors[0] from None
        raise
    finally:
        stop.set()
        thread.join()
