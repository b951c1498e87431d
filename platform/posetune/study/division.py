"""Divides a study's people into test, validation and training, and audits the lines between."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from poseface.data.audit.copies import Sides
from poseface.data.audit.leaks import Auditor, Leak, describe, spellings_of
from poseface.data.poses import is_frontal, pose_labels
from poseface.data.roles import distractors
from poseface.data.selection import Runs, is_among, to_runs
from poseface.data.splits import Marks, Split, outer_folds, read_marks, split_people
from poseface.data.table import FaceTable
from poseface.errors import InputError
from poseface.evaluation.lineup import Captures, scorable_people, strictest_captures
from posetune.study.schema import CommonSettings


@dataclass(frozen=True)
class Division:
    split: Split
    captures: Captures
    official: bool
    """Whether the test people are those that the target marks."""
    barred: tuple[Runs, ...]
    """For each table: the offenders' rows, and another table's official test rows."""
    leaks: Sequence[Leak] = ()
    outer_folds: int = 0
    """How many such divisions it takes to test everyone once."""

    def summary(self) -> dict[str, Any]:
        return {
            "official_split": self.official,
            "faces_left_out": sum(end - start for runs in self.barred for start, end in runs),
            "leaks_dropped": self.leaks,
        }


def divide(
    tables: Sequence[FaceTable | None],
    target: pa.Table,
    settings: CommonSettings,
    views_are_probes: bool = False,
    outer_fold: int = 0,
) -> Division:
    """`None` stands for the rendered heads, which are all different and are not yet drawn."""
    marks = read_marks(target) if settings.split.official else None
    astray = marks.astray(target) if marks else np.zeros(len(target), bool)
    labels = pose_labels(target, "identity", "capture", "role").filter(~astray)
    people = labels["identity"].unique().to_pylist()
    captures: Captures = "views" if views_are_probes else strictest_captures(labels)
    frontal = set(labels["identity"].filter(is_frontal(labels)).to_pylist())
    scorable = frontal if views_are_probes else scorable_people(labels, captures)
    stored = [table for table in tables if table]
    faces = sum(len(table.labels) for table in stored)
    extras = distractors(labels)
    split = split_people(
        people, scorable, settings.split, settings.seed, marks, faces, extras, outer_fold
    )

    titles = ["test", *(f"validation fold {n + 1}" for n in range(len(split.folds))), "training"]
    training = len(titles) - 1
    sides = [_sides_of_another(table, training, settings) for table in tables[:-1] if table]
    leaks: list[Leak] = []
    if tables[-1]:
        sides.append(np.where(astray, training, _sides_of_the_target(target, split, marks)))
        joined, leaks = _audited(stored, np.concatenate(sides), titles, settings)
        sides = np.split(joined, np.cumsum([len(each) for each in sides[:-1]], dtype=int))
        split = split.without(target["identity"].filter((sides[-1] < 0) & ~astray).to_pylist())
    runs = (to_runs(each < 0) for each in sides)
    barred = tuple(next(runs) if table else () for table in tables)
    outer = outer_folds(len(scorable), settings.split)
    return Division(split, captures, marks is not None, barred, leaks, outer)


def _sides_of_the_target(labels: pa.Table, split: Split, marks: Marks | None) -> Sides:
    sides = np.full(len(labels), len(split.folds) + 1)
    for side, people in enumerate([marks.test if marks else split.test, *split.folds]):
        sides[is_among(labels, people)] = side
    return sides


def _sides_of_another(table: FaceTable, training: int, settings: CommonSettings) -> Sides:
    """Its own test people are not trained on, so that they can still test the model later."""
    marks = read_marks(table.labels) if settings.split.official else None
    tested = spellings_of(table.labels, marks.test) if marks else ()
    return np.where(is_among(table.labels, tested), -1, training)


def _audited(
    tables: Sequence[FaceTable], sides: Sides, titles: Sequence[str], settings: CommonSettings
) -> tuple[Sides, list[Leak]]:
    auditor = Auditor(tables, settings.audit)
    if settings.audit.leaks == "drop":
        return auditor.drop(sides, titles)
    if not (leaks := auditor.leaks(sides, titles)):
        return sides, []
    twins = [(leak["held_out"], leak["offender"]) for leak in leaks if leak["kind"] == "identity"]
    namesakes = any(a["table"] != b["table"] for a, b in twins)
    spellings = any(a["table"] == b["table"] and a["identity"] != b["identity"] for a, b in twins)
    raise InputError(
        f"Held-out people or photos are also in the training data:\n{describe(leaks)}\nFix the "
        "data, or set audit.leaks=drop to leave the people concerned out of training."
        + spellings * " Give each person one spelling, and different people more distinct names."
        + namesakes
        * " If these are different people with the same name, set audit.namesakes=different."
    )
