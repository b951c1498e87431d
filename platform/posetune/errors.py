"""Failures of a running study. Bad input is `poseface.errors.InputError`."""

import textwrap

from poseface.errors import PluginError


class StudyError(Exception):
    """The study could not finish. What it had completed is stored, and running it again resumes."""


class DamagedStageError(StudyError):
    """A stage's output was damaged or gone. The stage is now discarded, to be computed again."""


def describe(error: BaseException) -> str:
    """The error's kind and the start of its message, on one line."""
    kind = "" if isinstance(error, PluginError) else f"{type(error).__name__}: "  # It has its own.
    return textwrap.shorten(f"{kind}{error}", 500)
