"""Failures of a running study. Bad input is `poseface.errors.InputError`."""


class StudyError(Exception):
    """The study could not finish. What it had completed is stored, and running it again resumes."""
