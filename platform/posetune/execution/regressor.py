"""Trains the shape regressor on Ray Train, outside any study."""

import hashlib
import socket
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from poseface.data.columns import UNFINISHED
from poseface.data.table import FaceTable
from poseface.errors import DivergedError, InputError
from poseface.location import Location
from poseface.stages.regression import train_regressor
from poseface.stages.regressor_settings import RECORD, RegressorSettings
from poseface.stages.shape_labels import ShapeLabels
from poseface.training.worker import Worker
from posetune.background import every
from posetune.errors import StudyError
from posetune.execution.connection import connect, waiting_for
from posetune.progress import phase
from posetune.study.resources import Resources, Workers

_WORKING = f"{UNFINISHED}_regressor"
"""A folder for the checkpoint and the progress. It is removed at the end."""
_PROGRESS = "epochs.json"
_LOOK_EVERY_S = 2.0


def train_regressor_on_ray(
    tables: Sequence[Location], out: Location, settings: RegressorSettings, asked: Workers
) -> dict[str, Any]:
    working = out / _WORKING
    if not working.exists() and (out.is_file() or out.children()):
        raise InputError(f"{out} already exists. Choose a new folder, or delete it first.")
    with phase("Reading the labels"):
        targets = ShapeLabels(tables, settings).targets.numpy()
        recipe = repr([settings, *(FaceTable(table).digest for table in tables)]).encode()
    checkpoint = working / hashlib.sha256(recipe + targets.tobytes()).hexdigest()

    with connect(Resources(embedding=asked)) as cluster:
        # Ray must not be loaded before `connect` has made it private.
        from posetune.execution.pool import Pool

        allocation = cluster.for_embedding(jobs=1)
        (progress := working / _PROGRESS).write_json(0)
        with (
            phase("Training the regressor", "epochs", settings.epochs) as shown,
            every(_LOOK_EVERY_S, lambda: shown.update(progress.read_json())),
            waiting_for(allocation),
            Pool() as pool,
        ):
            try:
                work = partial(_work, tables, out, settings, checkpoint)
                pool.run(work, allocation, progress.read_json)
            except DivergedError as error:
                raise StudyError(f"Training diverged: {error}. Lower --learning-rate.") from None
            shown.update(settings.epochs)
    working.delete()
    record: dict[str, Any] = (out / RECORD).read_json()
    return record


def _work(
    tables: Sequence[Location],
    out: Location,
    settings: RegressorSettings,
    checkpoint: Location,
    worker: Worker,
) -> None:
    if not (progress := out / _WORKING / _PROGRESS).exists():
        raise InputError(
            f"The node {socket.gethostname()} cannot see {out}. "
            "Nodes that share no disk need an s3:// URL."
        )
    worker = replace(
        worker, checkpoint=checkpoint, report=lambda history: progress.write_json(len(history) - 1)
    )
    train_regressor(out, worker, tables=tables, settings=settings)
