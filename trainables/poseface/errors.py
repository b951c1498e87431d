"""The failures that callers tell apart from bugs."""

import difflib
from collections.abc import Iterable
from typing import Any


class InputError(Exception):
    """Something that the user gave cannot be used. The message names the cause."""


class UntrainableError(InputError):
    """An ONNX recogniser cannot be converted to torch."""


class PluginError(Exception):
    """A user's own code raised an error. The message starts with their file and line."""


class DivergedError(Exception):
    """Training produced a number that is not finite."""


class PrunedError(Exception):
    """A search has given a training up, after the epochs in this history."""

    def __init__(self, history: list[dict[str, Any]]) -> None:
        super().__init__(history)
        self.history = history


def suggest(word: str, known: Iterable[str], prefix: str = "") -> str:
    """A sentence that offers the nearest known word, or else lists them all."""
    words = sorted(known)
    if nearest := difflib.get_close_matches(word.lower(), words, n=1):
        return f"Did you mean {prefix}{nearest[0]}?"
    return f"Choose from {', '.join(words)}."
