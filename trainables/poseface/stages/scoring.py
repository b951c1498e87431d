"""The stages that score finished models, on validation people and on test people.

A model is given as its features, and the stage whose identity branch follows them, if any does.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pyarrow as pa
from torch.nn.functional import linear

from poseface.data.selection import is_among
from poseface.data.writing import write_parquet
from poseface.evaluation.lineup import Captures, line_up
from poseface.evaluation.matching import margins
from poseface.evaluation.scores import score
from poseface.location import Location
from poseface.stages.artefacts import FeatureCache, Features, read_weights
from poseface.stages.worker import History, Worker

Model = tuple[Location, Location | None]


def embedded(features: Location, stage: Location | None) -> Features:
    cached = FeatureCache(features).read()
    if stage is None:
        return cached
    weights = read_weights(stage)
    views = linear(cached.views, weights["identity.weight"], weights["identity.bias"])
    return replace(cached, views=views)


def validate(
    out: Location | None,
    worker: Worker,
    *,
    models: Sequence[Model],
    validation: Sequence[Sequence[str]],
    captures: Captures,
    probe_px: int | None = None,
) -> History:
    """Score one model a fold, exactly as a trial is scored."""
    lineups, found = [], []
    for model, fold in zip(models, validation, strict=True):
        faces = embedded(*model)
        lineups.append(lineup := line_up(faces.labels, captures, is_among(faces.labels, fold)))
        found.append(margins(faces.as_scored(lineup.probes, probe_px), lineup))
    return [{"epoch": 0, "score": score(lineups, found)}]


def score_test_people(
    out: Location,
    worker: Worker,
    *,
    models: Mapping[str, Model],
    captures: Captures,
    probe_px: int | None = None,
) -> None:
    """Write `probes.parquet`: a row a probe, with its margin under each model."""
    if worker.rank != 0:
        return
    found = {}
    for name, model in models.items():
        faces = embedded(*model)
        lineup = line_up(faces.labels, captures)
        found[name] = margins(faces.as_scored(lineup.probes, probe_px), lineup)
    probes = faces.labels.take(lineup.probes).to_pydict() | {"bin_deg": lineup.bins}
    write_parquet(pa.table(probes | found), out / "probes.parquet")
