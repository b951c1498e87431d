"""Tells a failure of the machine from a failure of the work, and says when to try again."""

import errno
import os
import re

from poseface.errors import DivergedError, InputError, PluginError
from posetune.errors import StudyError, describe
from posetune.progress import console

STOPS_THE_STUDY = (InputError, StudyError, OSError)
"""They are not a trial's fault. It stays unfinished, and runs again when the study resumes."""
_RETRIES_WITHOUT_PROGRESS = 2
_OF_THE_MACHINE = re.compile(
    r"CUDA (error|out of memory|driver|unknown error)|CUBLAS_STATUS|CUDNN_STATUS|NVIDIA driver"
    r"|No CUDA GPUs|NCCL|gloo[/.]|\b(AcceleratorError|OutOfMemoryError|DistBackendError)\b"
)
"""Torch raises most of these as a plain `RuntimeError`."""


def is_the_machines(error: BaseException) -> bool:
    """Whether a GPU or a connection between workers failed, even within a user's own code."""
    return bool(_OF_THE_MACHINE.search(f"{type(error).__name__}: {error}"))


def is_out_of_gpu_memory(said: str | None) -> bool:
    return "OutOfMemoryError" in (said or "")


def would_recur(error: BaseException) -> bool:
    kinds = (InputError, PluginError, StudyError, DivergedError, MemoryError)
    is_full = os.strerror(errno.ENOSPC) in str(error)
    return (isinstance(error, kinds) or is_full) and not is_the_machines(error)


class Retries:
    """Work that loses its machine goes on for as long as it gets further between failures."""

    def __init__(self) -> None:
        self._reached: dict[object, tuple[int, int]] = {}

    def allow(self, key: object, epochs: int, cause: BaseException | None = None) -> bool:
        """`epochs` is how far the work had got. A `cause` is printed."""
        furthest, failures = self._reached.get(key, (-1, 0))
        failures = 1 if epochs > furthest else failures + 1
        self._reached[key] = max(epochs, furthest), failures
        if (allowed := failures <= _RETRIES_WITHOUT_PROGRESS) and cause:
            console.print(f"A Train run failed, and resumes from the store: {describe(cause)}")
        return allowed
