"""The stages that score any model: on validation people, on test people, and by every protocol."""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from poseface.data.pair_lists import read_pairs
from poseface.data.selection import Faces
from poseface.data.writing import write_parquet
from poseface.evaluation.lineup import RANK1, Captures, Scoring
from poseface.evaluation.matching import margins
from poseface.evaluation.objectives import Matched
from poseface.evaluation.protocol_settings import ProtocolSettings
from poseface.evaluation.protocols import measure
from poseface.evaluation.scores import Score, score
from poseface.location import Location
from poseface.methods.model import Embedded
from poseface.stages.artefacts import read_features
from poseface.training.worker import History, Worker

People = Sequence[str]

_JACKKNIFE_GROUPS = 30


def validation_score(
    models: Sequence[Embedded], validation: Sequence[People], scoring: Scoring
) -> Score:
    """Of one model a fold."""
    both = zip(models, validation, strict=True)
    read = [(read_features(model, people), people) for model, people in both]

    def scored(how: Scoring) -> Score:
        embeddings, lineups = zip(*(own.lined_up(how, people) for own, people in read), strict=True)
        return score(lineups, embeddings, how.objective)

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
    return [{"epoch": 0, "score": validation_score([model] * len(validation), validation, scoring)}]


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
        faces = read_features(model, people)
        embeddings, lineup = faces.lined_up(scoring, people)
        matched = Matched.of(embeddings.numpy(), lineup)
        found[name] = matched.margins
        if scoring.objective != RANK1:
            parts = matched.panels(_JACKKNIFE_GROUPS, inverted=True)
            values[name] = [each.measure(scoring.objective) for each in (matched, *parts)]
        if scoring.probe_px:
            found[f"sharp {name}"] = margins(*faces.lined_up(scoring.with_(probe_px=None), people))
    lineup = scoring.line_up(faces.labels)
    probes = {"identity": faces.labels["identity"].take(lineup.probes), "bin_deg": lineup.bins}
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
