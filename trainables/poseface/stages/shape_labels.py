"""What the regressor learns from: the faces of some tables that have shape labels."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import torch

from poseface.data.selection import Selection, is_among, to_runs
from poseface.data.table import FaceTable
from poseface.errors import InputError
from poseface.location import Location
from poseface.models.regressor import HEADS
from poseface.stages.regressor_settings import RegressorSettings
from poseface.synthesis.morphable import Floats
from poseface.training.augmentation import geometry_of

_FEWEST_TRAINING_FACES = 2


class ShapeLabels:
    def __init__(self, tables: Sequence[Location], settings: RegressorSettings) -> None:
        weights = [_weights(FaceTable(folder)) for folder in tables]
        unlabelled = [np.isnan(each[:, 0]) for each in weights]
        self.faces = Selection(tables, barred=list(map(to_runs, unlabelled)))
        labels = self.faces.labels
        labelled = torch.from_numpy(np.concatenate(weights)[~np.concatenate(unlabelled)])
        self.targets = torch.cat([labelled, geometry_of(labels)[:, : HEADS[2]]], 1)
        """[faces, 66]. NaN is unknown."""
        self.model: str | None = _only_model(labels)

        people = sorted(labels["identity"].unique().to_pylist())
        count = max(1, round(settings.validation * len(people)))
        held_out = np.random.default_rng(settings.seed).permutation(people)[:count].tolist()
        self.held_out = is_among(labels, held_out)
        if (~self.held_out).sum() < _FEWEST_TRAINING_FACES:
            raise InputError(
                f"Too few people have shape labels: with {count} of {len(people)} held out, "
                f"{(~self.held_out).sum()} faces are left to train on."
            )


def _weights(table: FaceTable) -> Floats:
    """[rows, 59]: the first modes' weights, of a model that may have more."""
    identity, expression = (np.full((len(table.labels), n), np.nan, np.float32) for n in HEADS[:2])
    for name, matrix in (("shape_parameters", identity), ("expression_parameters", expression)):
        for row, values in enumerate(table.column(name)):
            if values is not None:
                try:
                    first = np.array(values[: matrix.shape[1]], np.float32)
                    matrix[row, : len(first)] = np.asarray_chkfinite(first)
                except (TypeError, ValueError):
                    raise InputError(
                        f"Row {row} of {table.folder}: {name} must be a list of finite numbers."
                    ) from None
    if np.isnan(identity[:, 0]).all():
        raise InputError(
            f"{table.folder} has no shape_parameters to learn from. `posetune render`, "
            "`posetune synthesize` and the 300wlp importer write them."
        )
    return np.hstack([identity, expression])


def _only_model(labels: pa.Table) -> str | None:
    models: list[str | None] = labels["shape_model"].unique().to_pylist()
    if len(models) > 1:
        names = " and ".join(model or "their publisher's" for model in models)
        raise InputError(f"The shape labels are for different morphable models: {names}.")
    return models[0]
