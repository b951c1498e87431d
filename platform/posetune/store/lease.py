"""Lets one driver at a time run a study.

On disk that is a file lock. S3 has none, so there drivers hold numbered leases: a number can be
created only once, and its holder keeps rewriting it. Whoever sees the newest stay unchanged for
long enough takes the next number, and a holder that finds a later number stops. No clocks are
compared.
"""

import fcntl
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from poseface.errors import InputError
from poseface.location import Location
from posetune.background import every
from posetune.errors import StudyError
from posetune.progress import console

LEASES = "leases"
_OUTWAIT_A_GLANCE_S = 0.5
"""`is_locked` holds the lock for an instant."""
_RENEW_EVERY_S = 4.0
_EXPIRES_AFTER_S = 25.0
_RELEASED = b"released"
NO_CONDITIONAL_WRITES = (
    "This S3 server ignores conditional writes (If-None-Match), so two writers of one stage could "
    "both win. Use AWS S3, or a current MinIO or Ceph."
)


@contextmanager
def sole_driver(study: Location) -> Iterator[None]:
    try:
        with FileLock(f"{study}/.lock", _OUTWAIT_A_GLANCE_S) if study.is_local else _lease(study):
            yield
    except Timeout:
        raise taken(study) from None


def is_locked(study: Location) -> bool:
    """Whether a study on disk has a driver, even one that is paused."""
    try:
        with Path(study.path, ".lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, FileNotFoundError) as error:
        return isinstance(error, BlockingIOError)
    return False


@contextmanager
def _lease(study: Location) -> Iterator[None]:
    leases = (study / LEASES).children()
    if leases and _is_held(leases[-1]):
        raise taken(study)
    number = int(leases[-1].name) + 1 if leases else 0
    mine, successor = (study / LEASES / f"{n:06}" for n in (number, number + 1))
    holder = _token()

    def is_mine() -> bool:
        return mine.exists() and mine.read_bytes().startswith(holder)

    with suppress(FileExistsError):
        mine.write_bytes(holder, exclusive=True)
    if not is_mine():
        raise taken(study)
    with suppress(FileExistsError):
        mine.write_bytes(holder, exclusive=True)
        mine.write_bytes(_RELEASED)
        raise InputError(NO_CONDITIONAL_WRITES)

    def renew() -> None:
        if successor.exists() or not is_mine():
            raise StudyError(f"{study} has been taken over or deleted, so this driver has stopped.")
        mine.write_bytes(holder + _token())

    try:
        with every(_RENEW_EVERY_S, renew):
            yield
    finally:
        with suppress(OSError):
            if is_mine():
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


def taken(study: Location) -> InputError:
    return InputError(f"The study in {study} is already running. `posetune status` shows it.")
