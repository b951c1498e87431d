"""Matches probes against parts of a gallery. It needs no torch, so that `poses` starts quickly."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from poseface.data.pose_grid import Angles
from poseface.evaluation.matching import beatable, best_cosines, unit_length
from poseface.evaluation.statistics import Probes

Mask = NDArray[np.bool_]
Numbers = NDArray[np.intp]
Vectors = NDArray[np.float32]


@dataclass(frozen=True)
class Faces:
    person: Numbers
    angles: Angles
    views: Vectors
    """[views, faces, features]: unit embeddings, and then the mirror images' if there are any."""
    lineup: Numbers
    """A probe meets only the gallery faces of its own lineup, such as its fold."""

    @classmethod
    def of(cls, person: Numbers, angles: Angles, views: Vectors, lineup: int = 0) -> Self:
        return cls(person, angles, unit_length(views), np.full(len(person), lineup))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([part.person for part in parts]),
            Angles(
                np.concatenate([part.angles.yaw_deg for part in parts]),
                np.concatenate([part.angles.pitch_deg for part in parts]),
            ),
            np.concatenate([part.views for part in parts], axis=1),
            np.concatenate([part.lineup for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.person)

    def __getitem__(self, rows: Mask) -> "Faces":
        if rows.all():
            return self
        return Faces(self.person[rows], self.angles[rows], self.views[:, rows], self.lineup[rows])

    def people_met_by(self, probes: "Faces") -> int:
        """In the smallest of the galleries that these probes meet."""
        return min(len(np.unique(self.person[self.lineup == n])) for n in np.unique(probes.lineup))


def best_matches(
    gallery: Faces, pose: Numbers, poses: int, probes: Faces, mirrors: bool
) -> tuple[Vectors, Vectors]:
    """[poses, probes], twice: the best cosine with the probe's own person, and with anyone else.

    `pose` numbers each gallery face, and -1 leaves it out. With `mirrors`, a turned face also
    enrols its mirror image, which costs no pose. Where nobody is enrolled, the best is -inf.
    """
    own, other = np.full((2, poses, len(probes)), -np.inf, np.float32)
    usable = [pose >= 0, (pose >= 0) & (gallery.angles.yaw_deg != 0)][: 1 + mirrors]
    for lineup in np.unique(probes.lineup):
        view, row = np.nonzero(np.array(usable) & (gallery.lineup == lineup))
        order = gallery.person[row].argsort()
        view, row, waiting = view[order], row[order], probes[columns := probes.lineup == lineup]
        for number in np.unique(pose[row]):
            at = pose[row] == number
            enrolled = gallery.views[view[at], row[at]], gallery.person[row[at]]
            found = best_cosines(*enrolled, waiting.views[0], waiting.person)
            own[number, columns], other[number, columns] = found
    return own, other


def hits_among(gallery: Faces, enrolled: Mask, probes: Faces, mirrors: bool) -> Mask:
    """Whether each probe's own person is its best match. A tie is a miss."""
    own, other = best_matches(gallery, enrolled - 1, 1, probes, mirrors)
    return np.asarray(beatable(own[0]) > other[0])


def sampled(person: Numbers, among: Mask, most: Any, random: np.random.Generator) -> Mask:
    """At random, no more than `most` of these rows for each person: one number, or one a row."""
    rows = random.permutation(np.flatnonzero(among))
    rows = rows[np.argsort(person[rows], kind="stable")]
    place = np.full(len(person), np.inf)
    place[rows] = np.arange(len(rows)) - np.searchsorted(person[rows], person[rows])
    return np.asarray(place < most)


def unbinned(person: Numbers, gallery_people: int) -> Probes:
    """For figures in which every probe counts alike."""
    return Probes(person, np.zeros(len(person), np.int64), gallery_people)
