"""The commands that make face tables, and check them."""

import os
from typing import TYPE_CHECKING, Any

from poseface.errors import InputError
from posetune.api.locations import Place, lasting

if TYPE_CHECKING:
    from poseface.location import Location
    from poseface.synthesis.fitting import Fitter


def import_faces(
    format: str,
    source: Place,
    out: Place,
    detector: Place | None = None,
    *,
    cropped: bool = False,
    negate_yaw: bool = False,
    negate_pitch: bool = False,
    angles: str | None = None,
    neutral_light: int | None = None,
    pairs: Place | None = None,
    estimate_pose: bool = False,
    shape_model: Place | None = None,
) -> dict[str, Any]:
    """Align a data set's photos into a face table, or go on with an import that was interrupted.

    `estimate_pose` fits `shape_model` to the points of each face that has no yaw.
    Gives what the table holds, as `audit` does, with its `pairs` and the files `left_out`.
    """
    from collections import Counter

    from poseface.data.audit.coverage import coverage
    from poseface.data.detector import Detector, find_detector
    from poseface.data.importers import find_dataset
    from poseface.data.importers.cropping import Cropper
    from poseface.data.importers.dataset import Options
    from poseface.data.importers.importing import import_table
    from poseface.data.table import FaceTable
    from poseface.data.writing import TableWriter
    from poseface.location import Location
    from posetune.progress import phase

    root, folder = Location.of(source), lasting(out)
    writer = TableWriter(folder)
    finder = Detector(find_detector(os.fspath(detector))) if detector else None
    if shape_model and not estimate_pose:
        raise InputError("--shape-model is for --estimate-pose alone.")
    estimator = _fitter(shape_model) if estimate_pose else None
    pairs_file = Location.of(pairs) if pairs else None
    options = Options(cropped, negate_yaw, negate_pitch, angles, neutral_light, pairs_file)
    with phase("Finding the photos"):
        dataset = find_dataset(format, root, options)
    with phase("Aligning", "photos", len(dataset.photos)) as shown:
        cropper = Cropper(dataset, options, finder, estimator)
        left_out = import_table(cropper, root, writer, shown.update)
    protocols = Counter(pair.protocol for pair in dataset.pairs)
    return coverage(FaceTable(folder).labels) | {"pairs": dict(protocols), "left_out": left_out}


def _fitter(shape_model: Place | None) -> "Fitter":
    from poseface.synthesis.fitting import Fitter
    from poseface.synthesis.model_files import load_model
    from poseface.synthesis.settings import PROCEDURAL

    return Fitter(load_model(os.fspath(shape_model or PROCEDURAL)))


def audit(
    faces: Place, other: Place | None = None, *, sheet: Place | None = None, namesakes: str = "same"
) -> dict[str, Any]:
    """What `faces` holds at each pose, and its `leaks`. Draws the sheet, by default beside it.

    A leak crosses the table's own test split, or lies between it and `other`. Without a test split,
    it lies between any two of its people, whom a study might part.
    """
    from poseface.data.audit.coverage import coverage
    from poseface.data.audit.leaks import AuditSettings, audit_tables
    from poseface.data.audit.sheet import draw_sheet
    from poseface.data.table import FaceTable
    from poseface.location import Location
    from posetune.progress import phase

    if namesakes not in ("same", "different"):
        raise InputError(f"--namesakes must be same or different, not {namesakes}.")
    table = FaceTable(Location.of(faces))
    picture = sheet_file(sheet, table.folder)
    second = FaceTable(Location.of(other)) if other else None
    with phase("Looking for leaks"):
        leaks = audit_tables(table, second, AuditSettings.model_validate({"namesakes": namesakes}))
    picture.write_bytes(draw_sheet(table))
    return coverage(table.labels) | {"leaks": leaks, "sheet": str(picture)}


def sheet_file(sheet: Place | None, table: "Location") -> "Location":
    """Where to draw a table's sheet: by default, beside it."""
    picture = lasting(sheet or f"{table}-sheet.png")
    if not picture.name.lower().endswith(".png"):
        raise InputError(f"The sheet is a PNG file, so {picture} must end in .png.")
    return picture
