"""Checks a study against its data, and plans it. Nothing here trains, starts Ray or writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import ClassVar

import numpy as np
import pyarrow as pa

from poseface.data.audit.coverage import coverage
from poseface.data.poses import is_frontal, is_turned, pose_labels
from poseface.data.selection import VIEW, Runs, is_among, joined, labelled, to_runs
from poseface.data.splits import Split
from poseface.errors import InputError
from poseface.evaluation.lineup import line_up, require_frontal_and_turned
from poseface.synthesis.settings import planned_labels
from poseface.training.supervision import supervision
from poseface.training.trainees import Trainees
from posetune.study.base_plan import BasePlan, check_batch, short_hash
from posetune.study.conventions import find_conventions
from posetune.study.data import Data, open_data, open_test_table
from posetune.study.division import divide
from posetune.study.graph import Graph
from posetune.study.pinning import pin_code, pin_files
from posetune.study.schema import RENDERED, Study
from posetune.study.space import Params
from posetune.study.stage import Stage

TEST_PEOPLE = "test people"


@dataclass(frozen=True)
class Plan(BasePlan):
    study: Study
    graph: Graph
    validation_probes: int
    idle_losses: set[str]
    """The weights of the losses for which the training faces have no labels."""

    DECIDE_A_TRIAL: ClassVar[tuple[str, ...]] = (
        "seed",
        "split.",
        "synthesis.",
        "embedding.",
        "reconstruction.",
        "search.",
        "protocol.probe_px",
    )
    TRAINING_KINDS = ("synthesis", "backbone-features", "embedding", "features", "refit")

    @property
    def trials(self) -> int:
        return self.study.trials

    @property
    def tested_names(self) -> list[str]:
        return [TEST_PEOPLE, *(table.name for table in self.graph.test_tables)]

    @property
    def test_digest(self) -> str:
        """Studies with the same one have the same gallery and probes, and so can be paired."""
        graph, settings = self.graph, self.study.settings
        faces = [self.sources[-1].digest, graph.split.test, graph.barred[-1], graph.captures]
        views = graph.protocols(settings)[0].arguments["views"]
        return short_hash([faces, settings.protocol.probe_px, views and views.key])

    @property
    def trains_whole_networks(self) -> bool:
        return self.study.searches_embedding

    def before_search(self) -> list[Stage]:
        """The refit's trunk is known too, so it trains with the folds'."""
        if self.study.searches_embedding:
            return []
        graph, settings = self.graph, self.study.settings
        return [
            graph.refit_inputs(settings),
            *graph.fold_features(settings),
            graph.baseline(settings),
        ]

    def trial_stages(self, params: Params) -> list[Stage]:
        settings = self.study.at(params)
        own = self.study.searches_embedding or not settings.reconstruction.epochs
        return self.graph.fold_features(settings) if own else []


def make_plan(study: Study) -> Plan:
    if 0 in study.possible("reconstruction.epochs"):
        raise InputError("reconstruction.epochs must be 1 or more, except in an ablation.")
    return make_plans([study])[0]


def make_plans(studies: Sequence[Study]) -> list[Plan]:
    """Of studies that differ only in their stages' settings, and so share one split."""
    settings = studies[0].settings
    code, files = pin_code(studies), pin_files(studies)
    data = open_data(settings, code)
    labels = data.labels
    only_views = not is_turned(labels).any() and any(study.synthesises for study in studies)
    if only_views:
        labels = _with_views(labels, studies)
    require_frontal_and_turned(labels, settings.data[-1])
    division = divide(data.stored, data.labels, settings, only_views)
    split, captures = division.split, division.captures
    tests = [open_test_table(name, data, settings) for name in settings.protocol.tables]
    *barred, own = division.barred
    barred.append(own + _under_other_light(data.labels, split, settings.protocol.light))
    conventions = find_conventions(studies, data, split)
    graph = Graph(
        data.tables, split, settings.seed, code, files, tuple(barred), conventions, captures, tests
    )
    validating = is_among(labels, [person for fold in split.folds for person in fold])
    probes = len(line_up(labels, captures, validating).probes)
    several = len(studies) > 1
    audit = coverage(data.labels) | division.summary()
    return [
        Plan(
            study, graph, data.sources, audit, probes, _check_training(study, data, split, several)
        )
        for study in studies
    ]


def _under_other_light(labels: pa.Table, split: Split, light: str) -> Runs:
    if light == "all":
        return ()
    return to_runs(is_among(labels, split.test) & ~labelled(labels, {"light": [light]}))


def _with_views(labels: pa.Table, studies: Sequence[Study]) -> pa.Table:
    """As planned. They are the probes, so every trial and variant must have the same."""
    making = {study.settings.synthesis.for_rendering() for study in studies}
    searched = {key for study in studies for key in study.space if key.startswith("synthesis.")}
    if len(making) > 1 or searched - {"synthesis.share"}:
        raise InputError(
            "The target has no turned photos, so synthetic views are the probes. Of their "
            "settings, only synthesis.share may then be searched or varied."
        )
    views = planned_labels(labels, making.pop())
    both = pa.concat_tables([labels, views], promote_options="default")
    return both.append_column(VIEW, [np.arange(len(both)) >= len(labels)])


def _check_training(study: Study, data: Data, split: Split, several: bool) -> set[str]:
    """Refuse settings that leave nothing to train on. Of `several` studies, give `idle_losses`."""
    check_batch(study, "embedding.batch_size", a_worker=2)  # Batch norm needs two.
    check_batch(study, "reconstruction.batch_size", a_worker=1)
    columns = (
        data.labels.column_names if several else pose_labels(data.labels, "identity").column_names
    )
    target = data.labels.select(columns).filter(is_among(data.labels, split.development))
    everyone = joined([*(labels.select(columns) for labels in data.others), target])
    always_views, taught = min(study.possible("synthesis.share")) > 0, set()
    for sources, poses in product(*map(study.possible, ("embedding.sources", "embedding.poses"))):
        if "others" in sources and not data.others:
            raise InputError(f"embedding.sources is {sources}, but data lists only one table.")
        labels = everyone.filter(Trainees(sources=sources, poses=poses).rows(everyone, ()))
        if len(labels["identity"].unique()) < 2:
            raise InputError(f"Fewer than two training people have a photo at {poses}.")
        has_pairs = is_frontal(labels).any() and (always_views or is_turned(labels).any())
        if max(study.possible("reconstruction.epochs")) and not has_pairs:
            raise InputError(
                "Reconstruction needs frontal and turned training faces, but embedding.sources="
                f"{sources} and embedding.poses={poses} leave only one kind or neither."
            )
        if several:
            taught |= {name for name, has in supervision(labels)._asdict().items() if has}
    # Synthetic heads and views have every label.
    rendered = study.synthesises or RENDERED in study.settings.data
    return {f"embedding.lambda_{name}" for name in {"pose", "landmarks"} - taught if not rendered}
