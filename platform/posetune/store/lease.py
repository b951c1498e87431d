"""Lets one driver at a time run a study.

On disk that is a file lock. S3 has none, so there drivers hold numbered leases: a number can be
created only once, and its holder keeps rewriting it. Whoever sees the newest stay unchanged for
long enough takes the next number, and a holder that finds a later number stops. No clocks are
compared.
"""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from poseface.errors import InputError
from poseface.location import Location
from posetune.background import every
from posetune.errors import StudyError
from posetune.progress import console

_RENEW_EVERY_S = 4.0
_EXPIRES_AFTER_S = 25.0
_RELEASED = b"released"


@contextmanager
def sole_driver(study: Location) -> Iterator[None]:
    try:
        with FileLock(f"{study}/.lock", timeout=0) if study.is_local else _lease(study):
            yield
    except Timeout:
        raise _taken(study) from None


@contextmanager
def _lease(study: Location) -> Iterator[None]:
    leases = (study / "leases").children()
    if leases and _is_held(leases[-1]):
        raise _taken(study)
    number = int(leases[-1].name) + 1 if leases else 0
    mine, successor = (study / "leases" / f"{n:06}" for n in (number, number + 1))
    with suppress(FileExistsError):
        mine.write_bytes(token := _token(), exclusive=True)
    if mine.read_bytes() != token:
        raise _taken(study)

    def renew() -> None:
        if successor.exists():
            raise StudyError(f"Another driver has taken over {study}, so this one has stopped.")
        mine.write_bytes(_token())

    try:
        with every(_RENEW_EVERY_S, renew):
            yield
    finally:
        with suppress(OSError):
            mine.write_bytes(_RELEASED)


def _is_held(lease: Location) -> bool:
    seen = now = lease.read_bytes()
    if seen != _RELEASED:
        console.print(
            f"Waiting up to {_EXPIRES_AFTER_S:.0f} s for a sign of the study's last driver."
        )
    deadline = time.monotonic() + _EXPIRES_AFTER_S
    while now == seen != _RELEASED and time.monotonic() < deadline:
        time.sleep(_RENEW_EVERY_S / 4)
        now = lease.read_bytes()
    return now not in (seen, _RELEASED)


def _token() -> bytes:
    return uuid.uuid4().hex.encode()


def _taken(study: Location) -> InputError:
    return InputError(f"The study in {study} is already running. `posetune status` shows it.")
