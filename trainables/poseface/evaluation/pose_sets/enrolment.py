"""Parts a pose study's faces into gallery and probes, so that both have every pose."""

from collections import Counter, defaultdict
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from poseface.data.pose_grid import Grid
from poseface.data.poses import yaw_bins
from poseface.data.selection import class_numbers
from poseface.evaluation.lineup import Captures, Lineup, Scoring
from poseface.settings import Settings


class Protocol(Settings):
    grid: Grid
    captures: Captures
    """`separate`: a person's captures go to the gallery and the probes in turn.
    `shared`: their photos at each pose do."""

    @classmethod
    def of(cls, labels: pa.Table, step_deg: float) -> Self:
        """Captures are kept apart, unless that leaves someone without a gallery face or a probe."""
        apart = cls(grid=Grid.of(labels, step_deg), captures="separate")
        shared = cls(grid=apart.grid, captures="shared")
        people = apart.scorable(labels)
        return apart if people and people >= shared.scorable(labels) else shared

    def sides(self, labels: pa.Table) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """The gallery's rows and the probes'. A face without a pose is in neither."""
        pose = self.grid.angles(labels).poses()[1]
        names, captures, sources = (
            labels[n].to_pylist() for n in ("identity", "capture", "source")
        )
        turn = np.full(len(labels), -1)
        if self.captures == "separate":
            own = defaultdict(list)
            for name, capture in sorted({p for p in zip(names, captures, strict=True) if p[1]}):
                own[name].append(capture)
            turn[:] = [own[n].index(c) if c else -1 for n, c in zip(names, captures, strict=True)]
        else:
            dealt: Counter[tuple[str, int]] = Counter()
            for row in sorted(
                range(len(turn)), key=lambda r: (captures[r] or "", sources[r] or "")
            ):
                turn[row] = dealt[names[row], pose[row]]
                dealt[names[row], pose[row]] += 1
        usable = (pose >= 0) & (turn >= 0)
        return usable & (turn % 2 == 0), usable & (turn % 2 == 1)

    def scorable(self, labels: pa.Table) -> set[str]:
        gallery, probes = (labels["identity"].filter(rows).unique() for rows in self.sides(labels))
        return set(gallery.to_pylist()) & set(probes.to_pylist())


class Enrolment(Scoring):
    """A gallery and probes that are each a set of poses."""

    grid: Grid
    gallery: str
    mirrors: bool
    probes: str

    @property
    def enrols_mirrors(self) -> bool:
        return True

    def line_up(self, labels: pa.Table, among: NDArray[np.bool_] | bool = True) -> Lineup:
        """A person who has gallery faces, but none at these poses, is missed."""
        angles, person = self.grid.angles(labels), class_numbers(labels)
        gallery, probes = Protocol(grid=self.grid, captures=self.captures).sides(labels)
        probes &= among & angles.within(self.probes) & np.isin(person, person[gallery])
        gallery &= among & angles.within(self.gallery)
        mirrored = gallery & (angles.yaw_deg != 0) & self.mirrors
        bins = yaw_bins(pa.table({"yaw_deg": angles.yaw_deg[probes]}))
        rows = np.flatnonzero([gallery, mirrored]), np.flatnonzero(probes)
        return Lineup(*rows, np.tile(person, 2), bins)
