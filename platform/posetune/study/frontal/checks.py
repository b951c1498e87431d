"""Checks studies with a frontal gallery against their data, and makes their arms."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from poseface.data.pair_lists import read_pairs
from poseface.data.poses import is_turned, pose_labels
from poseface.data.roles import has_roles, is_peer, is_reference
from poseface.data.selection import VIEW, Runs, is_among, joined, labelled, to_runs
from poseface.data.splits import Split
from poseface.errors import InputError
from poseface.evaluation.lineup import Lineup, line_up, require_frontal_and_turned
from poseface.evaluation.objectives import false_accept_rate
from poseface.synthesis.settings import planned_labels
from poseface.training.supervision import supervision
from poseface.training.trainees import Trainees
from posetune.study.arm import Arm, check_batches
from posetune.study.conventions import find_conventions
from posetune.study.data import Data, open_test_table
from posetune.study.division import Division, divide
from posetune.study.frontal.arm import FrontalArm
from posetune.study.graph import Graph
from posetune.study.pinning import Pins
from posetune.study.schema import RENDERED, FrontalSettings
from posetune.study.search.checks import check_cost, check_search
from posetune.study.study import Study

Studies = Sequence[Study[FrontalSettings]]


def frontal_arms(studies: Studies, data: Data, pins: Pins) -> tuple[list[Arm[Any]], Division]:
    """Of studies that differ only in their methods' settings, and so share one split."""
    settings, labels = studies[0].settings, data.labels
    only_views = not (has_roles(labels) or is_turned(labels).any()) and any(
        map(_synthesises, studies)
    )
    if only_views:
        labels = _with_views(labels, studies)
    if not has_roles(labels):
        require_frontal_and_turned(labels, settings.data[-1])
    division = divide(data.stored, data.labels, settings, only_views)
    split, captures = division.split, division.captures
    tests = [open_test_table(name, data, settings) for name in settings.protocol.tables]
    pins = pins.with_(find_conventions(studies, data, split))
    graph = Graph(
        data.tables,
        split,
        settings.seed,
        pins,
        barred_rows(division, data, settings),
        captures,
        tests,
        tests_mirrors=bool((target := data.stored[-1]) and read_pairs(target.folder)),
    )
    validating = is_among(labels, [person for fold in split.folds for person in fold])
    probes = len(line_up(labels, captures, validating).probes)
    lacking = (_check_training(study, data, split, len(studies) > 1) for study in studies)
    test = line_up(labels, captures, is_among(labels, split.test))
    folds = (line_up(labels, captures, is_among(labels, own)) for own in split.folds)
    _check_pairs(chain([test], folds), settings.search.objective)
    check_search(studies)
    each = len(test.probes) / len(split.test)
    arms = [
        FrontalArm(s, graph, probes, own, probes_a_person=each)
        for s, own in zip(studies, lacking, strict=True)
    ]
    for arm in arms:
        check_cost(arm.study.cost, arm.pipelines())
    return [*arms], division


def _synthesises(study: Study[FrontalSettings]) -> bool:
    return any(case.synthesis.share for case in study.cases)


def barred_rows(division: Division, data: Data, settings: FrontalSettings) -> tuple[Runs, ...]:
    """The division's, and the test people's faces under any other light than the protocol's."""
    (*others, own), labels, light = division.barred, data.labels, settings.protocol.light
    if light != "all":
        own += to_runs(
            is_among(labels, division.split.test) & ~labelled(labels, {"light": [light]})
        )
    return (*others, own)


def _check_pairs(lineups: Iterable[Lineup], objective: str) -> None:
    if rate := false_accept_rate(objective):
        pairs = min(
            len(own.probes) * len(own.gallery) * (1 - 1 / own.gallery_people) for own in lineups
        )
        if pairs * rate < 1:
            raise InputError(
                f"search.objective={objective} needs {1 / rate:,.0f} pairs of different people in "
                f"each fold and in the test, and one has about {pairs:,.0f}."
            )


def _with_views(labels: pa.Table, studies: Studies) -> pa.Table:
    """As planned. They are the probes, so every trial and variant must have the same."""
    making = {study.settings.synthesis.for_rendering() for study in studies}
    searched = {key for study in studies for key in study.space if key.startswith("synthesis.")}
    if len(making) > 1 or searched - {"synthesis.share"}:
        raise InputError(
            "The target has no non-frontal photos, so synthetic views are the probes. Of their "
            "settings, only synthesis.share may then be searched or varied."
        )
    views = planned_labels(labels, making.pop())
    both = pa.concat_tables([labels, views], promote_options="default")
    return both.append_column(VIEW, [np.arange(len(both)) >= len(labels)])


def _check_training(
    study: Study[FrontalSettings], data: Data, split: Split, is_variant: bool
) -> frozenset[str]:
    """Refuse settings that leave nothing to train on. Gives the kinds of label that faces lack.

    Reading all labels is slow, so that is left out where no weight of theirs can vary.
    """
    check_batches(study)
    first = study.settings.methods()[1]
    weights = {f"{first.SECTION}.{weight}" for weight in first.labels_taught()}
    # Synthetic heads and views have every label.
    rendered = _synthesises(study) or RENDERED in study.settings.data
    matters = (is_variant or weights & study.space.keys()) and not rendered
    lacking = set(first.labels_taught().values() if matters else ())
    columns = (
        data.labels if matters else pose_labels(data.labels, "identity", "role")
    ).column_names
    target = data.labels.select(columns).filter(is_among(data.labels, split.development))
    everyone = joined([*(labels.select(columns) for labels in data.others), target])
    cases = {
        (
            getattr(case, case.BACKBONE).part(Trainees),
            bool(case.synthesis.share),
            case.methods()[2].is_left_out,
        )
        for case in study.cases
    }
    for trainees, has_views, needs_no_pairs in cases:
        sources, poses = (f"{study.settings.BACKBONE}.{key}" for key in ("sources", "poses"))
        if "others" in trainees.sources and not data.others:
            raise InputError(f"{sources} is {trainees.sources}, but data lists only one table.")
        labels = everyone.filter(trainees.rows(everyone, ()))
        if len(labels["identity"].unique()) < 2:
            raise InputError(f"Fewer than two training people have a photo at {trainees.poses}.")
        has_pairs = is_reference(labels).any() and (has_views or is_peer(labels).any())
        if not (has_pairs or needs_no_pairs):
            raise InputError(
                f"The second stage needs frontal and non-frontal training faces, but {sources}="
                f"{trainees.sources} and {poses}={trainees.poses} leave only one kind or neither."
            )
        if matters:
            lacking -= {kind for kind, has in supervision(labels)._asdict().items() if has}
    return frozenset(lacking)
