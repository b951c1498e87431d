"""Chooses the faces of each batch of the embedding stage."""

import numpy as np
from numpy.typing import NDArray

from poseface.errors import InputError
from poseface.stages.lanes import Lanes
from poseface.stages.worker import Worker


class Sampler:
    """Global batches that are the same for any number of workers.

    A batch is made of runs of `run` faces of one person, and the runs are dealt into lanes. A run
    keeps its person and its lane, and draws its faces anew each epoch.
    """

    def __init__(
        self, classes: NDArray[np.int64], batch_size: int, run: int, seed: int, worker: Worker
    ) -> None:
        self._classes, self._runs = classes, _runs(classes, run)
        self._lanes = Lanes(len(self._runs), batch_size // run, seed)
        if run > 1 and self._lanes.count < (fewest := max(2, worker.world_size)):
            raise InputError(
                f"This loss takes {run} faces of a person at a time, so a batch needs at least "
                f"{fewest * run} faces, but has {min(batch_size, self._runs.size)}."
            )
        self._own_lanes = worker.share(self._lanes.count)
        self.batch_size = self._lanes.count * run
        self.share = slice(self._own_lanes.start * run, self._own_lanes.stop * run)
        """This worker's places in a batch."""

    def needed(self) -> NDArray[np.intp]:
        """The faces that can come to this worker's places, in any epoch."""
        runs = self._lanes.faces_of(self._own_lanes)
        if self._runs.shape[1] == 1:
            return runs
        people = np.sort(self._classes)[self._runs[runs, 0]]
        return np.flatnonzero(np.isin(self._classes, people))

    def epoch(self, random: np.random.Generator) -> NDArray[np.intp]:
        """[steps, batch_size]: every face at least once."""
        runs = self._lanes.epoch(random)
        if self._runs.shape[1] == 1:
            return runs
        by_person = np.lexsort((random.random(len(self._classes)), self._classes))
        return by_person[self._runs[runs]].reshape(len(runs), -1)


def _runs(classes: NDArray[np.int64], length: int) -> NDArray[np.intp]:
    """[runs, length] places among the faces in order of person. A short run starts over."""
    faces = np.bincount(classes)
    runs = -(-faces // length)
    person = np.repeat(np.arange(len(faces)), runs)
    number = np.arange(len(person)) - (runs.cumsum() - runs)[person]
    within = (number[:, None] * length + np.arange(length)) % faces[person, None]
    return np.asarray((faces.cumsum() - faces)[person, None] + within)
