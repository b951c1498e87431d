"""Failures of a running study. Bad input is `poseface.errors.InputError`."""

import textwrap


class StudyError(Exception):
    """The study could not finish. What it had completed is stored, and running it again resumes."""


class DamagedStageError(StudyError):
    """A stage's output was damaged or gone. The stage is now discarded, to be computed again."""


def describe(error: BaseException) -> str:
    """The error's kind and the start of its message, on one line."""
    return textwrap.shorten(f"{type(error).__name__}: {error}", 500)
