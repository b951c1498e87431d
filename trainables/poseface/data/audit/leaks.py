"""Finds people and photos that stand on two sides of a line that training must not cross."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Literal, TypedDict

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from poseface.data.audit.copies import CopyFinder, Sides
from poseface.data.names import plain
from poseface.data.selection import is_among
from poseface.data.splits import read_marks
from poseface.data.table import FaceTable
from poseface.errors import InputError
from poseface.settings import Settings

_LEAKS_NAMED = 20
_VERIFICATION_PACK = re.compile(r".*\.bin, sha256 \w+", re.IGNORECASE)


class AuditSettings(Settings):
    leaks: Literal["refuse", "drop"] = "refuse"
    """What to do if a held-out person or photo is also in the training data. `refuse` stops the
    study, and `drop` leaves the people concerned out of training."""
    namesakes: Literal["same", "different"] = "same"
    """Whether the same identity label in two tables means the same person. Numeric labels from two
    different published data sets are always taken to be different people."""


class Witness(TypedDict):
    table: str
    row: int
    identity: str
    source: str | None
    side: str


class Leak(TypedDict):
    kind: str
    """`identity`, `photo`, `re-encoded copy` or `mirrored copy`."""
    held_out: Witness
    offender: Witness


class Auditor:
    """Over the rows of several tables, in order. The last table is the target.

    Sides are numbered from the most guarded: a leak's offender is the row with the higher number.
    """

    def __init__(self, tables: Sequence[FaceTable], settings: AuditSettings) -> None:
        self._tables, self._copies = tables, CopyFinder(tables)
        self._starts = np.cumsum([0, *(len(table.labels) for table in tables)])
        self.person = _people(tables, settings.namesakes == "same")
        """A number for each row. A person of the target has the same under every spelling."""
        self.spelling = np.zeros_like(self.person)
        """A number for each row, by the target's exact names. Other tables' rows have the last."""
        names, own = _names(tables[-1].labels)
        self.spelling[: -len(own)], self.spelling[-len(own) :] = len(names), own

    def leaks(self, sides: Sides, titles: Sequence[str]) -> list[Leak]:
        return [self._leak(*found, sides, titles) for found in self._find(sides)]

    def drop(self, sides: Sides, titles: Sequence[str]) -> tuple[Sides, list[Leak]]:
        """The sides without the offenders, and the leaks that this mends.

        An offender's whole person goes from that side: a copy suggests that they are the other.
        """
        leaks, standing = [], self.person * len(titles) + sides
        while found := list(self._find(sides)):
            leaks += [self._leak(*each, sides, titles) for each in found]
            if tested := [leak for leak in leaks if leak["offender"]["side"] == titles[0]]:
                raise InputError(
                    f"One test person has two names, and cannot be dropped:\n{describe(tested)}\n"
                    "Use one spelling if they are one person, or more distinct names if not."
                )
            sides = np.where(np.isin(standing, standing[[row for *_, row in found]]), -1, sides)
        return sides, leaks

    def _find(self, sides: Sides) -> Iterator[tuple[str, int, int]]:
        """Each leak's kind, its held-out row and its offender."""
        present = np.flatnonzero(sides >= 0)
        # A person's rows by side, from the most guarded. A second spelling would count as a
        # stranger, so it is a fault on any side.
        order = np.lexsort((self.spelling[present], sides[present], self.person[present]))
        rows = present[order]
        spelt = np.diff(self.spelling[rows], prepend=0) != 0
        starts = np.diff(self.person[rows], prepend=-1) | np.diff(sides[rows], prepend=-1)
        rows = rows[(starts != 0) | (spelt & (rows >= self._starts[-2]))]
        for at in np.flatnonzero(np.diff(self.person[rows]) == 0):
            yield "identity", int(rows[at]), int(rows[at + 1])
        for kind, row, other in self._copies.across(sides):
            yield (kind, row, other) if sides[row] < sides[other] else (kind, other, row)

    def _leak(self, kind: str, row: int, other: int, sides: Sides, titles: Sequence[str]) -> Leak:
        def witness(row: int) -> Witness:
            number = int(np.searchsorted(self._starts, row, "right")) - 1
            table, own = self._tables[number], row - int(self._starts[number])
            return Witness(
                table=str(table.folder),
                row=own,
                identity=table.labels["identity"][own].as_py(),
                source=table.labels["source"][own].as_py(),
                side=titles[sides[row]],
            )

        return Leak(kind=kind, held_out=witness(row), offender=witness(other))


def audit_tables(faces: FaceTable, other: FaceTable | None, settings: AuditSettings) -> list[Leak]:
    """Without a study: between the tables, and across any line that a study could draw in `faces`.

    `faces` plays the target.
    """
    auditor = Auditor([other, faces] if other else [faces], settings)
    count, labels = len(other.labels) if other else 0, faces.labels
    if marks := read_marks(labels):
        own = 1 - (is_among(labels, marks.test) & ~marks.astray(labels))
        titles = ["test", "training", ""]
    else:
        own = auditor.spelling[count:] * (not _is_pack(faces))
        titles = [""] * (own.max() + 2)
    return auditor.leaks(np.concatenate([np.full(count, len(titles) - 1), own]), titles)


def describe(leaks: Sequence[Leak]) -> str:
    """A line for each of the first leaks, taking the kinds in turn so that every kind shows."""

    def name(witness: Witness, whole_person: bool) -> str:
        source = witness["source"] or f"row {witness['row']}"
        photo = "" if whole_person else f"{source} of "
        side = f"{witness['side']}, " if witness["side"] else ""
        return f"{photo}{witness['identity']} ({side}{witness['table']})"

    by_kind: dict[str, list[str]] = {}
    for leak in leaks:
        kind, whole = leak["kind"], leak["kind"] == "identity"
        title = f"the same {kind}" if kind in ("identity", "photo") else f"a {kind}"
        line = f"  {title}: {name(leak['held_out'], whole)} and {name(leak['offender'], whole)}"
        by_kind.setdefault(kind, []).append(line)
    lines = [line for each in by_kind.values() for line in each[: _LEAKS_NAMED // len(by_kind)]]
    more = [f"  and {len(leaks) - len(lines)} more"] if len(leaks) > len(lines) else []
    return "\n".join(lines + more)


def spellings_of(labels: pa.Table, people: Collection[str]) -> list[str]:
    """Every name in the table that stands for one of these people."""
    wanted = set(map(plain, people))
    return [name for name in labels["identity"].unique().to_pylist() if plain(name) in wanted]


def _people(tables: Sequence[FaceTable], by_name: bool) -> NDArray[np.intp]:
    *others, target = tables
    names, rows = _names(target.labels)
    in_target: dict[str, int] = {}
    own = np.array([in_target.setdefault(plain(name), n) for n, name in enumerate(names)])[rows]
    people, count = [], len(names)
    for table in others:
        names, rows = _names(table.labels)
        known = in_target if by_name and not (_is_pack(table) or _is_pack(target)) else {}
        published = [_datasets(table), _datasets(target)]
        own_numbers = None not in set.union(*published) and not set.intersection(*published)
        numbers = [
            new if own_numbers and name.isdigit() else known.get(plain(name), new)
            for new, name in enumerate(names, start=count)
        ]
        people.append(np.array(numbers)[rows])
        count += len(names)
    return np.concatenate([*people, own])


def _names(labels: pa.Table) -> tuple[list[str], NDArray[np.intp]]:
    encoded = labels["identity"].combine_chunks().dictionary_encode()
    return encoded.dictionary.to_pylist(), np.asarray(encoded.indices, np.intp)


def _datasets(table: FaceTable) -> set[str | None]:
    return set(table.labels["dataset"].unique().to_pylist())


def _is_pack(table: FaceTable) -> bool:
    """A verification pack names nobody, and repeats a photo for each pair that uses it."""
    return all(_VERIFICATION_PACK.fullmatch(name or "") for name in _datasets(table))
