"""The stages that score any model: on validation people, on test people, and by every protocol."""

from collections.abc import Mapping, Sequence

import pyarrow as pa
import torch

from poseface.data.pair_lists import read_pairs
from poseface.data.selection import Faces, is_among
from poseface.data.writing import write_parquet
from poseface.evaluation.lineup import RANK1, Captures, Scoring
from poseface.evaluation.matching import margins
from poseface.evaluation.objectives import Matched
from poseface.evaluation.protocol_settings import ProtocolSettings
from poseface.evaluation.protocols import measure
from poseface.evaluation.scores import Score, score
from poseface.location import Location
from poseface.methods.model import Embedded
from poseface.stages.artefacts import FeatureCache, read_features
from poseface.stages.mapped import LinedUp
from poseface.training.worker import History, Worker

People = Sequence[str]

_JACKKNIFE_GROUPS = 30


def validation_score(
    models: Sequence[Embedded], validation: Sequence[People], scoring: Scoring, device: torch.device
) -> Score:
    """Of one model a fold."""

    def scored(how: Scoring) -> Score:
        both = zip(models, validation, strict=True)
        folds = [LinedUp(model, how, people, device) for model, people in both]
        return score([fold.lineup for fold in folds], folds, how.objective)

    found = scored(scoring)
    if scoring.probe_px:
        found["sharp_rank1"] = scored(scoring.with_(probe_px=None, objective=RANK1))["rank1"]
    return found


def validate(
    out: Location,
    worker: Worker,
    *,
    model: Embedded,
    validation: Sequence[People],
    scoring: Scoring,
) -> History:
    """Score a model that no fold trained, exactly as a trial is scored."""
    found = validation_score([model] * len(validation), validation, scoring, worker.device)
    return [{"epoch": 0, "score": found}]


def score_test_people(
    out: Location, worker: Worker, *, models: Mapping[str, tuple[Embedded, Scoring]], people: People
) -> None:
    """Write `probes.parquet`: a row a probe, with its margin under each model and its scoring.

    For an objective other than rank-1, `objective.json` has each model's value, and then its
    values without each group of people in turn, from which a jackknife gives an interval.
    """
    if worker.rank != 0:
        return
    found, values = {}, {}
    for name, (model, scoring) in models.items():
        faces = LinedUp(model, scoring, people, worker.device)
        matched = Matched.of(faces, faces.lineup)
        found[name] = matched.margins
        if scoring.objective != RANK1:
            parts = matched.panels(_JACKKNIFE_GROUPS, inverted=True)
            values[name] = [each.measure(scoring.objective) for each in (matched, *parts)]
        if scoring.probe_px:
            sharp = LinedUp(model, scoring.with_(probe_px=None), people, worker.device)
            found[f"sharp {name}"] = margins(sharp, sharp.lineup)
    labels = FeatureCache(model.features).labels
    lineup = scoring.line_up(labels, is_among(labels, people))
    probes = {"identity": labels["identity"].take(lineup.probes), "bin_deg": lineup.bins}
    write_parquet(pa.table(probes | found), out / "probes.parquet")
    if values:
        (out / "objective.json").write_json(values)


def measure_protocols(
    out: Location,
    worker: Worker,
    *,
    models: Mapping[str, Embedded],
    faces: Faces,
    captures: Captures,
    settings: ProtocolSettings,
    seed: int,
) -> None:
    """Write `found.json`, by model."""
    if worker.rank != 0:
        return
    labels, pairs = faces.open().labels, read_pairs(faces.tables[-1])
    found = {
        name: measure(
            labels,
            read_features(model).views.numpy(),
            pairs,
            captures,
            settings,
            seed,
            leave_out_pairs=faces.people is not None,
        )
        for name, model in models.items()
    }
    (out / "found.json").write_json(found)
