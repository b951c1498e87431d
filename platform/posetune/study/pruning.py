"""The median rule, as a bar that a trial takes with it.

A trial prunes itself from inside its loop, so no scheduler has to kill it and its workers.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from poseface.training.stopping import Epochs, best_so_far
from posetune.study.schema import SearchSettings


@dataclass(frozen=True)
class Bar:
    medians: tuple[float, ...] = ()
    """Of the complete trials' best objective up to epoch 1, 2 and so on. Empty prunes nothing."""
    from_epoch: int = 1

    def is_missed_by(self, history: Epochs) -> bool:
        epoch = len(history) - 1
        if not self.medians or epoch < self.from_epoch:
            return False
        return best_so_far(history)[-1] < self.medians[min(epoch, len(self.medians)) - 1]


def median_bar(curves: Sequence[Sequence[float]], settings: SearchSettings) -> Bar:
    """From each complete trial's `best_so_far`. One that stopped early keeps its best."""
    if not settings.prune or len(curves) < settings.prune_after_trials:
        return Bar()
    epochs = max(map(len, curves))
    padded = [[*curve, *[curve[-1]] * (epochs - len(curve))] for curve in curves]
    return Bar(tuple(np.median(padded, axis=0).tolist()), settings.prune_after_epochs)
