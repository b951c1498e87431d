"""Early stopping, read from a history alone, so that a resumed run decides the same."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

from poseface.evaluation.scores import objective

Epochs = Sequence[Mapping[str, Any]]


def best_epoch(history: Epochs) -> int:
    """The trained epoch with the best score. Epoch 0 is the start, and wins only if it is alone."""
    epochs = range(1, len(history))
    return max(epochs, key=lambda epoch: objective(history[epoch]["score"]), default=0)


def best_so_far(history: Epochs) -> list[float]:
    """The best objective up to epoch 1, 2 and so on."""
    return list(accumulate((objective(record["score"]) for record in history[1:] or history), max))


def has_converged(history: Epochs, epochs: int, patience: int) -> bool:
    """Whether the epoch limit is reached, or patience has run out."""
    epoch = len(history) - 1
    if epoch == 0 or "score" not in history[0]:
        return epoch >= epochs
    return epoch >= epochs or epoch - best_epoch(history) >= patience
