"""The synthesis stage: §3.1 of Peng et al., from face tables to a table of their pose variants."""

import hashlib
import uuid
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from poseface.data.face import CROP_PX, Face, Image
from poseface.data.selection import Pixels, Runs, Selection
from poseface.data.table import Rows
from poseface.data.threads import all_at_once
from poseface.data.writing import (
    ROWS_PER_FILE,
    Row,
    TableWriter,
    left_out_file,
    read_notes,
)
from poseface.errors import InputError
from poseface.location import Location
from poseface.stages.shape_prediction import ShapePredictor
from poseface.synthesis.settings import SynthesisSettings, may_be_frontal
from poseface.synthesis.variants import shared_turner, turned_away, view_rows
from poseface.training.worker import Worker

_PHOTO_S, _VIEW_S = 0.035, 0.001


def synthesize_views(
    out: Location,
    worker: Worker,
    *,
    tables: Sequence[Location],
    settings: SynthesisSettings,
    people: Sequence[str] | None = None,
    barred: Sequence[Runs] = (),
    on_progress: Callable[[int], None] = lambda photos_done: None,
) -> None:
    """Write the views of the faces that `Selection` takes, named as it names them.

    The table is the same for any number of workers, who take turns at its files. Files that an
    interrupted run finished are kept. Skipped photos are listed in `_left_out.txt`.
    """
    writer = TableWriter(out)
    faces = Selection(tables, people, barred)
    frontal = may_be_frontal(faces.labels, settings)
    maker = _Maker(settings, int(frontal.sum()))
    reasons = dict(_ruled_out(faces.labels, np.flatnonzero(~frontal)))
    if not frontal.any():
        raise _no_views(tables, reasons)
    worker.wait_for_all()  # A file from a quick worker would look to a slow one like another table.

    photos = np.flatnonzero(frontal)
    a_file = max(1, ROWS_PER_FILE // maker.count)
    for number, start in enumerate(range(0, len(photos), a_file)):
        rows = photos[start : start + a_file]
        if number % worker.world_size == worker.rank:
            pixels = np.concatenate(list(faces.batches((CROP_PX, CROP_PX), rows)))
            maker.write(writer, rows, faces.labels.take(rows), pixels)
        else:
            writer.keep()
        on_progress(start + len(rows))
    worker.wait_for_all()

    if worker.rank == 0:
        for note in read_notes(out, writer.parts):
            reasons |= dict(note["skipped"])
        if len(reasons) == len(faces):
            writer.abandon()
            raise _no_views(tables, reasons)
        writer.finish(left_out_file([reasons[row] for row in sorted(reasons)]))
    worker.wait_for_all()


class _Maker:
    def __init__(self, settings: SynthesisSettings, photos: int) -> None:
        model = shared_turner(settings, run := uuid.uuid4().hex).model
        self.count = settings.views_a_photo(photos)
        self._views = partial(view_rows, settings, run, self.count)
        self._whole_s = photos * (_PHOTO_S + self.count * _VIEW_S)
        self._predictor = (
            ShapePredictor(Location.of(settings.regressor), model) if settings.regressor else None
        )
        self._recipe = repr([settings, model.name, self._predictor and self._predictor.sha256])

    def write(self, writer: TableWriter, rows: Rows, labels: pa.Table, pixels: Pixels) -> None:
        """The next file: the views of these photos."""
        records = labels.to_pylist()
        described = repr([self._recipe, self.count, rows.tolist(), records]).encode()
        stamp = hashlib.sha256(described + pixels.tobytes()).hexdigest()
        if (note := writer.earlier_note()) and note["stamp"] == stamp:
            writer.keep()
            return
        faces = list(map(_to_face, rows.tolist(), records, pixels))
        regressed = self._predictor(pixels) if self._predictor else [None] * len(faces)
        jobs = zip(faces, regressed, strict=True)
        made = all_at_once(self._views, jobs, self._whole_s, torch.get_num_threads())
        views: list[Row] = []
        skipped = []
        for row, result in zip(rows.tolist(), made, strict=True):
            if isinstance(result, str):
                skipped.append((row, result))
            else:
                views += result
        writer.add(views, {"stamp": stamp, "skipped": skipped})


def _to_face(row: int, record: dict[str, Any], image: Image) -> Face:
    labels: dict[str, Any] = record | {"source": _name(row, record["source"])}
    labels["role"] = None  # A view is neither in a table's own gallery nor one of its probes.
    for name in ("landmarks", "five_points"):
        labels[name] = record[name] and np.reshape(record[name], (-1, 2))
    for name in ("yaw_deg", "pitch_deg"):  # Other software may write NaN for unknown.
        labels[name] = None if np.isnan(record[name] or 0) else record[name]
    return Face(image=image, **labels)


def _name(row: int, source: str | None) -> str:
    return source or f"row {row}"


def _ruled_out(labels: pa.Table, rows: Rows) -> Iterator[tuple[int, str]]:
    sources = labels["source"].take(rows).to_pylist()
    angles = (np.nan_to_num(labels[name].to_numpy()[rows]) for name in ("yaw_deg", "pitch_deg"))
    for row, source, yaw_deg, pitch_deg in zip(rows.tolist(), sources, *angles, strict=True):
        yield row, f"{_name(row, source)}: {turned_away(yaw_deg, pitch_deg)}"


def _no_views(tables: Sequence[Location], reasons: dict[int, str]) -> InputError:
    # The last reasons are the fit's, which say more than a label's.
    examples = "".join(f"\n  {reason}" for reason in list(reasons.values())[-3:])
    return InputError(
        f"No photo of {', '.join(map(str, tables))} is suitable for synthesis.{examples}"
    )
