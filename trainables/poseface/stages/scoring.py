"""The stages that score finished models: the untrained baseline, and the test."""

from collections.abc import Sequence

import pyarrow as pa
from torch import Tensor
from torch.nn.functional import linear

from poseface.data.selection import is_among
from poseface.data.writing import write_parquet
from poseface.evaluation.lineup import Captures, line_up
from poseface.evaluation.matching import margins
from poseface.evaluation.scores import score
from poseface.location import Location
from poseface.stages.artefacts import FeatureCache, read_weights
from poseface.stages.worker import History, Worker


def validate_untrained(
    out: Location,
    worker: Worker,
    *,
    features: Location,
    validation: Sequence[Sequence[str]],
    captures: Captures,
    probe_px: int | None = None,
) -> History:
    """Score the backbone's own features on the folds, exactly as a trial is scored."""
    cached = FeatureCache(features).read()
    lineups = [
        line_up(cached.labels, captures, is_among(cached.labels, fold)) for fold in validation
    ]
    found = [margins(cached.as_scored(lineup.probes, probe_px), lineup) for lineup in lineups]
    return [{"epoch": 0, "score": score(lineups, found)}]


def score_test_people(
    out: Location,
    worker: Worker,
    *,
    backbone_features: Location,
    rich_features: Location,
    embedding: Location,
    reconstruction: Location,
    captures: Captures,
    probe_px: int | None = None,
) -> None:
    """Write `probes.parquet`: a row a probe, with its margin under each of the three models."""
    if worker.rank != 0:
        return
    untrained, rich = FeatureCache(backbone_features).read(), FeatureCache(rich_features).read()
    lineup = line_up(rich.labels, captures)
    scored = rich.as_scored(lineup.probes, probe_px)
    embeddings = {
        "untrained": untrained.as_scored(lineup.probes, probe_px),
        "embedding": _identity(scored, embedding),
        "reconstruction": _identity(scored, reconstruction),
    }
    probes = rich.labels.take(lineup.probes).append_column("bin_deg", pa.array(lineup.bins))
    for model, embedded in embeddings.items():
        probes = probes.append_column(model, pa.array(margins(embedded, lineup)))
    write_parquet(probes, out / "probes.parquet")


def _identity(rich: Tensor, stage: Location) -> Tensor:
    weights = read_weights(stage)
    return linear(rich, weights["identity.weight"], weights["identity.bias"])
