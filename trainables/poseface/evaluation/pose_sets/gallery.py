"""Matches probes against parts of a gallery. It needs no torch, so that `poses` starts quickly."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from poseface.data.pose_grid import Angles
from poseface.evaluation.matching import unit_length
from poseface.evaluation.statistics import Probes

Mask = NDArray[np.bool_]
Numbers = NDArray[np.intp]
Vectors = NDArray[np.float32]

_SCORES_AT_ONCE = 2**22
_FEWEST_PROBES_AT_ONCE = 256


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
        if not len(row):
            continue
        order = np.argsort(pose[row], kind="stable")
        view, row = view[order], row[order]
        vectors, enrolled = gallery.views[view, row], gallery.person[row].astype(np.int32)
        present, starts = np.unique(pose[row], return_index=True)
        waiting = np.flatnonzero(probes.lineup == lineup)
        at_once = max(_SCORES_AT_ONCE // len(row), _FEWEST_PROBES_AT_ONCE)
        for columns in np.split(waiting, range(at_once, len(waiting), at_once)):
            scores = vectors @ probes.views[0, columns].T
            same = np.flatnonzero(enrolled[:, None] == probes.person[columns].astype(np.int32))
            face, probe = np.divmod(same, len(columns))
            cells = pose[row[face]] * len(probes) + columns[probe]
            np.maximum.at(own.ravel(), cells, scores.ravel()[same])
            scores.ravel()[same] = -np.inf
            for number, block in zip(present, np.split(scores, starts[1:]), strict=True):
                other[number, columns] = block.max(0)
    return own, other


def hits_among(gallery: Faces, enrolled: Mask, probes: Faces, mirrors: bool) -> Mask:
    """Whether each probe's own person is its best match. A tie is a miss."""
    own, other = best_matches(gallery, enrolled - 1, 1, probes, mirrors)
    return np.asarray(own[0] > other[0])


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
