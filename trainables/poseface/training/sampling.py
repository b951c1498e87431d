"""Chooses the faces of each batch of the first stage."""

import numpy as np
from numpy.typing import NDArray

from poseface.errors import InputError
from poseface.training.lanes import Lanes
from poseface.training.worker import Worker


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


class Views:
    """Synthetic views, which follow the first `photos` of the faces that `classes` describes.

    They take the places of photos of the same person, so an epoch is as long with them as without.
    """

    def __init__(self, classes: NDArray[np.int64], photos: int, share: float) -> None:
        self._classes, self._photos, self._share = classes, photos, share
        self._by_person = photos + np.argsort(classes[photos:], kind="stable")
        self._count = np.bincount(classes[photos:], minlength=classes.max() + 1)

    def with_those_of(self, photos: NDArray[np.intp]) -> NDArray[np.intp]:
        own = np.isin(self._classes[self._photos :], self._classes[photos])
        return np.concatenate([photos, self._photos + np.flatnonzero(own)])

    def mixed_into(
        self, batches: NDArray[np.intp], random: np.random.Generator
    ) -> NDArray[np.intp]:
        """Both are [steps, batch_size]. A person who has no views keeps their photos."""
        if not len(self._by_person):
            return batches
        person, places = self._classes[batches], random.random(batches.shape).argsort(1)
        swapped = (places < round(self._share * batches.shape[1])) & (self._count[person] > 0)
        count, first = self._count[person[swapped]], self._count.cumsum()[person[swapped]]
        mixed = batches.copy()
        mixed[swapped] = self._by_person[first - count + random.integers(count)]
        return mixed


def _runs(classes: NDArray[np.int64], length: int) -> NDArray[np.intp]:
    """[runs, length] places among the faces in order of person. A short run starts over."""
    faces = np.bincount(classes)
    runs = -(-faces // length)
    person = np.repeat(np.arange(len(faces)), runs)
    number = np.arange(len(person)) - (runs.cumsum() - runs)[person]
    within = (number[:, None] * length + np.arange(length)) % faces[person, None]
    return np.asarray((faces.cumsum() - faces)[person, None] + within)
