"""Repeats a chore while the main thread waits on Ray."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread, current_thread, get_ident, main_thread

from posetune.errors import StudyError

_STOP = signal.SIGUSR2
"""Not SIGINT, which a process that a script starts in the background ignores."""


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
                interrupt()

    with _interruptible() as interrupt:
        thread = Thread(target=repeat, daemon=True)
        thread.start()
        try:
            yield
        except KeyboardInterrupt:
            if not errors:
                raise
        finally:
            stop.set()
            thread.join()
    if errors:
        raise errors[0]


@contextmanager
def _interruptible() -> Iterator[Callable[[], None]]:
    """Gives a way to raise `KeyboardInterrupt` here. Only the main thread can be signalled."""
    if current_thread() is not main_thread():
        yield lambda: None
        return
    here, before = get_ident(), signal.signal(_STOP, signal.default_int_handler)
    try:
        yield lambda: signal.pthread_kill(here, _STOP)
    finally:
        signal.signal(_STOP, before)
