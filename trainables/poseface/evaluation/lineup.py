"""Who is enrolled and who is looked for: the rank-1 protocol, from labels alone."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import compress
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from poseface.data.poses import FRONTAL_DEG, is_frontal, is_turned, pose_labels, yaw_bins
from poseface.data.roles import has_roles, is_marked
from poseface.data.selection import is_view
from poseface.errors import InputError
from poseface.plugins import is_plugin
from poseface.settings import Settings

RANK1 = "rank1"

Captures = Literal["separate", "shared", "views", "marked"]
"""`separate`: a person's gallery comes from one capture and their probes from the others.
`shared`: every frontal face is in the gallery and every other face is a probe.
`views`: there are no turned photos, so synthetic views are the probes. Otherwise they never are.
`marked`: the table's `role` column decides, and neither yaws nor captures do."""


@dataclass(frozen=True)
class Lineup:
    """Row numbers of a gallery, and of the probes of the people in it."""

    gallery: NDArray[np.intp]
    probes: NDArray[np.intp]
    person: NDArray[np.intp]
    """A number for each row's identity."""
    bins: NDArray[np.int64]
    """Each probe's yaw bin."""
    labels: pa.Table | None = None
    """Of the rows, where a user's objective needs them."""

    @property
    def gallery_people(self) -> int:
        return len(np.unique(self.person[self.gallery]))

    @property
    def is_scorable(self) -> bool:
        return self.gallery_people > 1 and len(self.probes) > 0

    def compacted(self) -> "Lineup":
        """For a matrix that holds only the gallery and then the probes."""
        rows, enrolled = np.concatenate([self.gallery, self.probes]), len(self.gallery)
        places = np.arange(len(rows))
        labels = None if self.labels is None else self.labels.take(rows)
        return Lineup(places[:enrolled], places[enrolled:], self.person[rows], self.bins, labels)


class Scoring(Settings):
    """Which faces are enrolled and which are looked for: here, frontal ones and turned ones."""

    captures: Captures
    probe_px: int | None = None
    """The side that probes are downsampled to."""
    objective: str = RANK1

    @property
    def enrols_mirrors(self) -> bool:
        """Whether it may. A mirror image's row is its face's plus the number of faces."""
        return False

    def line_up(self, labels: pa.Table, among: NDArray[np.bool_] | bool = True) -> Lineup:
        lineup = line_up(labels, self.captures, among)
        return replace(lineup, labels=labels) if is_plugin(self.objective) else lineup

    def named_code(self) -> list[str]:
        return [*filter(is_plugin, [self.objective])]


def line_up(labels: pa.Table, captures: Captures, among: NDArray[np.bool_] | bool = True) -> Lineup:
    """The lineup of these rows, or of those `among` them."""
    among = among & may_be_scored(labels, captures)
    first_photos = _first_photos(labels) if captures == "views" else None
    views, labels = is_view(labels), pose_labels(labels, "identity", "capture", "role")
    person = np.asarray(labels["identity"].combine_chunks().dictionary_encode().indices, np.intp)
    gallery, probes = is_frontal(labels) & among, is_turned(labels) & among
    if captures == "marked":
        gallery, probes = is_marked(labels, "gallery") & among, is_marked(labels, "probe") & among
    if first_photos is not None:
        gallery &= ~views & first_photos
        # A view of the gallery's own photo is a probe only for someone who has no other.
        probes &= views & ~(first_photos & np.isin(person, person[probes & ~first_photos]))
    if captures == "separate":
        capture = labels["capture"].to_pylist()
        enrolled = _enrolment_captures(labels)
        chosen = [enrolled.get(name) for name in labels["identity"].to_pylist()]
        gallery &= [c is not None and c == e for c, e in zip(capture, chosen, strict=True)]
        probes &= [c is not None and c != e for c, e in zip(capture, chosen, strict=True)]
    probes &= np.isin(person, person[gallery])
    return Lineup(
        np.flatnonzero(gallery), np.flatnonzero(probes), person, yaw_bins(labels.filter(probes))
    )


def may_be_scored(labels: pa.Table, captures: Captures) -> NDArray[np.bool_]:
    return ~is_view(labels) | (captures == "views")


def require_lineup(labels: pa.Table, captures: Captures, name: str) -> None:
    gallery, probe = "gallery faces", "probe"
    if captures != "marked":
        require_frontal_and_turned(labels, name)
        gallery, probe = "frontal faces", "non-frontal face"
    if not line_up(labels, captures).is_scorable:
        elsewhere = " from another capture" if captures == "separate" else ""
        raise InputError(
            f"{name} has too few identities: rank-1 needs {gallery} of two people or more, "
            f"and a {probe} of one of them{elsewhere}."
        )


def require_frontal_and_turned(labels: pa.Table, name: str) -> None:
    yaw_deg = np.abs(labels["yaw_deg"].to_numpy())
    if np.isnan(yaw_deg).all():
        raise InputError(f"{name} has no frontal faces: none of its faces has a yaw_deg.")
    if not is_frontal(labels).any():
        raise InputError(
            f"{name} has no frontal faces (|yaw| up to {FRONTAL_DEG}°) for a gallery. "
            f"The nearest is at {np.nanmin(yaw_deg):g}°."
        )
    if not is_turned(labels).any():
        raise InputError(
            f"{name} has no non-frontal faces (|yaw| over {FRONTAL_DEG}°) for probes. "
            f"The furthest is at {np.nanmax(yaw_deg):g}°: are the angles in radians?"
        )


def scorable_people(labels: pa.Table, captures: Captures) -> set[str]:
    """Those who have both a gallery face and a probe."""
    return set(labels["identity"].take(line_up(labels, captures).probes).to_pylist())


def strictest_captures(labels: pa.Table) -> Captures:
    """`separate`, unless that would cost a person their place in the lineup. Roles come first."""
    if has_roles(labels):
        return "marked"
    same = scorable_people(labels, "separate") == scorable_people(labels, "shared")
    return "separate" if same else "shared"


def _first_photos(labels: pa.Table) -> NDArray[np.bool_]:
    """Which rows are their person's first frontal photo by name, or a view of it."""
    rows = list(zip(*labels.select(["identity", "source"]).to_pydict().values(), strict=True))
    named = (row for row in compress(rows, is_frontal(labels) & ~is_view(labels)) if row[1])
    first = dict(sorted(named, reverse=True))
    return np.array([first.get(name, source) == source for name, source in rows], bool)


def _enrolment_captures(labels: pa.Table) -> dict[str, str]:
    """Each person's first capture that has a frontal face and leaves a probe in another."""
    frontal, turned = (_captures(labels.filter(rows(labels))) for rows in (is_frontal, is_turned))
    usable = {name: [c for c in own if turned[name] - {c}] for name, own in frontal.items()}
    return {name: min(own) for name, own in usable.items() if own}


def _captures(labels: pa.Table) -> dict[str, set[str]]:
    captures = defaultdict(set)
    for row in labels.select(["identity", "capture"]).drop_null().to_pylist():
        captures[row["identity"]].add(row["capture"])
    return captures
