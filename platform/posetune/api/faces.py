"""The commands that make face tables, and check them."""

import os
from collections import Counter
from typing import Any

from poseface.data.audit.coverage import coverage
from poseface.data.audit.leaks import AuditSettings, audit_tables
from poseface.data.detector import Detector, find_detector
from poseface.data.importers import find_dataset
from poseface.data.importers.cropping import Cropper
from poseface.data.importers.dataset import Options
from poseface.data.importers.importing import import_table
from poseface.data.table import FaceTable
from poseface.data.writing import TableWriter
from poseface.errors import InputError
from poseface.location import Location
from poseface.synthesis.settings import PROCEDURAL
from posetune.api.locations import Place, lasting, sheet_file
from posetune.api.options import settings_as_keywords
from posetune.progress import phase


@settings_as_keywords()
def import_faces(
    format: str,
    source: Place,
    out: Place,
    detector: Place | None = None,
    *,
    options: Options,
    estimate_pose: bool = False,
    shape_model: Place | None = None,
) -> dict[str, Any]:
    """Align a data set's photos into a face table, or go on with an import that was interrupted.

    Gives what the table holds, as `audit` does, with its `pairs` and the files `left_out`.

    source: The data set's folder, pack or manifest.
    out: A new folder for the face table.
    detector: YuNet's ONNX file, `yunet`, or hf://OWNER/MODEL/FILE.
    estimate_pose: Fit a pose to each face that has no yaw.
    shape_model: ICT-FaceKit's folder, or an npz file. Default: the procedural head.
    """
    root, folder = Location.of(source), lasting(out)
    writer = TableWriter(folder)
    finder = Detector(find_detector(os.fspath(detector))) if detector else None
    if shape_model and not estimate_pose:
        raise InputError("--shape-model is for --estimate-pose alone.")
    estimator = None
    if estimate_pose:
        from poseface.synthesis.fitting import Fitter
        from poseface.synthesis.model_files import load_model

        estimator = Fitter(load_model(os.fspath(shape_model or PROCEDURAL)))
    with phase("Finding the photos"):
        dataset = find_dataset(format, root, options)
    with phase("Aligning", "photos", len(dataset.photos)) as shown:
        cropper = Cropper(dataset, options, finder, estimator)
        left_out = import_table(cropper, root, writer, shown.update)
    protocols = Counter(pair.protocol for pair in dataset.pairs)
    return coverage(FaceTable(folder).labels) | {"pairs": dict(protocols), "left_out": left_out}


def audit(
    faces: Place, other: Place | None = None, *, sheet: Place | None = None, namesakes: str = "same"
) -> dict[str, Any]:
    """What `faces` holds at each pose, and its `leaks`. Draws the sheet.

    A leak crosses the table's own test split, or lies between it and `other`. Without a test split,
    it lies between any two of its people, whom a study might part.

    faces: A face table.
    other: A second table, such as one to train on.
    sheet: The PNG to draw. Default: FACES-sheet.png.
    namesakes: Whether one name in both tables is the same person, or different.
    """
    from poseface.data.audit.sheet import draw_sheet

    if namesakes not in ("same", "different"):
        raise InputError(f"--namesakes must be same or different, not {namesakes}.")
    table = FaceTable(Location.of(faces))
    picture = sheet_file(sheet, table.folder)
    second = FaceTable(Location.of(other)) if other else None
    with phase("Looking for leaks"):
        leaks = audit_tables(table, second, AuditSettings.model_validate({"namesakes": namesakes}))
    picture.write_bytes(draw_sheet(table))
    return coverage(table.labels) | {"leaks": leaks, "sheet": str(picture)}
