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
    """Align a data set's photos into a face table, or resume an import that was interrupted.

    Returns a summary of the table, as `audit` does, with its `pairs` and the files `left_out`.

    source: The data set's folder, its packed file (such as .rec or .bin), or its manifest.
    out: A new folder for the face table.
    detector: The face detector: `yunet`, the path of YuNet's ONNX file, or hf://OWNER/MODEL/FILE.
    estimate_pose: Estimate the pose of each face that has no yaw label.
    shape_model: The 3D morphable model: ICT-FaceKit's folder or an npz file. Default: built in.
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
    """Count a table's faces at each pose, find its `leaks`, and draw a contact sheet.

    A leak is a person or photo on both sides of the table's own test split, or in both the table
    and `other`. Without a test split, any two of its people are checked against each other, because
    a study might put them on different sides.

    faces: The face table to audit.
    other: A second face table to check for overlap with the first, such as a training set.
    sheet: The PNG file to write the contact sheet to. Default: FACES-sheet.png.
    namesakes: Whether a name that is in both tables means the `same` person or `different` people.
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
