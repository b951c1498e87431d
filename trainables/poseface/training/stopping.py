"""Early stopping, read from a history alone, so that a resumed run decides the same."""

from collections.abc import Mapping, Sequence
from typing import Any

from poseface.evaluation.scores import objective

Epochs = Sequence[Mapping[str, Any]]


def best_epoch(history: Epochs) -> int:
    """The trained epoch with the best score. Epoch 0 is the start, and wins only if it is alone."""
    epochs = range(1, len(history))
    return max(epochs, key=lambda epoch: objective(history[epoch]["score"]), default=0)


def has_converged(history: Epochs, epochs: int, patience: int) -> bool:
    """Whether the epoch limit is reached, or patience has run out and the score is not climbing."""
    epoch = len(history) - 1
    if epoch == 0 or "score" not in history[0]:
        return epoch >= epochs
    *since, last = (objective(record["score"]) for record in history[best_epoch(history) :])
    # A slow starter first falls below its early best, and then climbs.
    is_climbing = len(since) > 1 and last > max(since[1:])
    return epoch >= epochs or (len(since) >= patience and not is_climbing)
