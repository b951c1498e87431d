"""Scores a training set: the recogniser as it starts, fine-tuned, and then with reconstruction.

Reconstruction takes the fine-tuned embedding for Peng et al.'s rich embedding. Its identity branch
starts by changing nothing, and ArcFace's centres are its fixed classifier.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn.functional import linear, normalize
from torch.nn.utils.rnn import pad_sequence

from poseface.data.selection import is_among
from poseface.data.writing import write_parquet
from poseface.evaluation.lineup import Lineup
from poseface.evaluation.matching import margins
from poseface.evaluation.pose_sets.enrolment import Enrolment, Protocol
from poseface.evaluation.scores import Score, score
from poseface.location import Location
from poseface.models.embedding import NON_IDENTITY
from poseface.stages.artefacts import FeatureCache, Features, read_weights, write_weights
from poseface.stages.finetuning import training_rows
from poseface.stages.loop import fit
from poseface.stages.pairs import Pairs
from poseface.stages.reconstruction import Folds, ReconstructionTraining
from poseface.stages.settings import ReconstructionSettings, TrainingSet
from poseface.stages.worker import History, Worker


def score_training_set(
    worker: Worker,
    *,
    start: Location,
    finetuned: Sequence[Location],
    features: Sequence[Location],
    validation: Sequence[Sequence[str]],
    protocol: Protocol,
    training_set: TrainingSet,
    enrolment: Enrolment,
    reconstruction: ReconstructionSettings | None,
    seed: int,
) -> History:
    """Step 0 is the start, step 1 is fine-tuned, and each later one an epoch of reconstruction."""

    def lined_up(folders: Sequence[Location]) -> list[tuple[Tensor, Lineup]]:
        folds = zip(folders, validation, strict=True)
        return [_lined_up(_of(people, folder), protocol, enrolment) for folder, people in folds]

    tuned = lined_up(features)
    history: History = [
        {"epoch": 0, "score": _score(lined_up([start] * len(features)))},
        {"epoch": 1, "score": _score(tuned)},
    ]
    if reconstruction is None:
        return history
    folds, _ = _folds(finetuned, features, validation, protocol, training_set, tuned, seed, worker)
    if not all(folds.pairs):  # The set lacks a frontal or a turned pose.
        return history
    training = ReconstructionTraining(folds, reconstruction, seed, worker)
    epochs = fit(training, worker, seed, reconstruction)[1:]
    return history + [epoch | {"epoch": epoch["epoch"] + 1} for epoch in epochs]


def refit(
    out: Location,
    worker: Worker,
    *,
    finetuned: Location,
    features: Location,
    protocol: Protocol,
    training_set: TrainingSet,
    settings: ReconstructionSettings,
    seed: int,
) -> History:
    """Reconstruction on everyone. Writes the identity branch, as one linear layer."""
    folds, unit = _folds([finetuned], [features], [()], protocol, training_set, [], seed, worker)
    training = ReconstructionTraining(folds, settings, seed, worker)
    history = fit(training, worker, seed, settings)
    if worker.rank == 0:
        weights = training.net.weights_of(fold=0)
        layer = {"weight": weights["identity.weight"] / unit, "bias": weights["identity.bias"]}
        write_weights(layer, out)
    return history


def score_test_people(
    out: Location,
    worker: Worker,
    *,
    models: dict[str, tuple[Location, Location | None, Enrolment]],
    protocol: Protocol,
) -> None:
    """Write `probes.parquet`. Each model is its features, any reconstruction, and its gallery."""
    if worker.rank != 0:
        return
    found = {}
    for name, (folder, reconstruction, enrolment) in models.items():
        embeddings, lineup = _lined_up(FeatureCache(folder).read(), protocol, enrolment)
        if reconstruction:
            embeddings = linear(embeddings, **read_weights(reconstruction))
        found[name] = margins(embeddings, lineup)
    probes = {"identity": lineup.person[lineup.probes], "bin_deg": lineup.bins}
    write_parquet(pa.table(probes | found), out / "probes.parquet")


def _of(people: Sequence[str], folder: Location) -> Features:
    cache = FeatureCache(folder)
    return cache.read(np.flatnonzero(is_among(cache.labels, people)))


def _lined_up(faces: Features, protocol: Protocol, enrolment: Enrolment) -> tuple[Tensor, Lineup]:
    return faces.views.flatten(0, 1), protocol.line_up(faces.labels, enrolment, len(faces.views))


def _score(folds: Sequence[tuple[Tensor, Lineup]]) -> Score:
    return score([lineup for _, lineup in folds], [margins(*fold) for fold in folds])


def _folds(
    finetuned: Sequence[Location],
    features: Sequence[Location],
    validation: Sequence[Sequence[str]],
    protocol: Protocol,
    training_set: TrainingSet,
    held_out: Sequence[tuple[Tensor, Lineup]],
    seed: int,
    worker: Worker,
) -> tuple[Folds, float]:
    """Also the unit of the features. It makes their mean square 1, so that γ keeps its scale."""
    cached = [FeatureCache(folder).read() for folder in features]
    rich = torch.stack([fold.views[:2].flatten(0, 1) for fold in cached])
    labels, width, unit = cached[0].labels, rich.shape[2], float(rich.square().mean().sqrt())
    torch.manual_seed(seed)
    start = {"identity.weight": torch.eye(width), "identity.bias": torch.zeros(width)}
    start |= nn.Linear(width, NON_IDENTITY).state_dict(prefix="non_identity.")
    validation_rich = pad_sequence([each for each, _ in held_out] or [rich[0, :0]], True)
    folds = Folds(
        heads=[
            start | {"classifier.weight": normalize(read_weights(folder)["centres"])}
            for folder in finetuned
        ],
        rich=(rich / unit).to(worker.device),
        pairs=[
            Pairs(labels, training_rows(labels, people, protocol.grid, training_set))
            for people in validation
        ],
        lineups=[lineup for _, lineup in held_out],
        validation_rich=(validation_rich / unit).to(worker.device),
    )
    return folds, unit
