"""The commands as Python functions. Each imports what it needs when called, to start quickly.

A place is a path or an `s3://` URL. Bad input raises `poseface.errors.InputError`.
"""

import os
from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, NoReturn

from poseface.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from poseface.data.selection import Selection
    from poseface.location import Location

Place = str | os.PathLike[str]
DEFAULT_STORAGE = "runs"


def import_faces(
    format: str, source: Place, out: Place, detector: Place | None = None
) -> dict[str, Any]:
    """Align a data set's photos into a new face table. Gives counts of what it holds."""
    from poseface.data.alignment import Detector
    from poseface.data.importers import align_photos, find_photos
    from poseface.data.table import FaceTable, write_table
    from poseface.location import Location
    from posetune.progress import counted

    root, folder = Location.of(source), _lasting(out)
    photos = find_photos(format, root)
    faces = align_photos(photos, root, Detector(Location.of(detector)) if detector else None)
    write_table(counted(faces, "Aligning", "photos", len(photos)), folder)
    labels = FaceTable(folder).labels
    return {
        "faces": len(labels),
        "people": len(labels["identity"].unique()),
        "alignment": dict(Counter(labels["alignment"].to_pylist())),
    }


def plan(study: Place, *overrides: str, storage: Place = DEFAULT_STORAGE) -> dict[str, Any]:
    """Check a study as `run` would, and say what it would do. Nothing is trained or written."""
    from poseface.location import Location
    from posetune.execution.cluster import connect
    from posetune.store.stages import StageStore
    from posetune.store.studies import StudyStore
    from posetune.study.file import load_study
    from posetune.study.plan import check_networks, make_plan
    from posetune.study.schema import Resources
    from posetune.study.stage import with_inputs

    planned = make_plan(load_study(os.fspath(study), overrides))
    settings, split = planned.study.settings, planned.graph.split
    records = StudyStore(Location.of(storage), settings.name)
    records.refuse_changes(planned.definition())
    check_networks(planned.study)
    if settings.resources != Resources(concurrency=settings.resources.concurrency):
        with connect(settings.resources):  # The defaults fit anywhere; a request may not.
            pass
    return {
        "name": settings.name,
        "folder": str(records.folder),
        "data": [asdict(source) for source in planned.sources],
        "people": {
            "test": len(split.test),
            "development": len(split.development),
            "validation": [len(fold) for fold in split.folds],
        },
        "captures": planned.graph.captures,
        "trunks_per_trial": planned.study.searches_embedding,
        "space": {key: str(distribution) for key, distribution in planned.study.space.items()},
        "trials": {
            "budget": planned.study.trials,
            "stored": sum(trial.state != "running" for trial in records.trials()),
        },
        "stages": [
            {
                "key": stage.key,
                "title": stage.title,
                "stored": StageStore(records.storage).has(stage),
            }
            for stage in with_inputs(planned.before_search())
        ],
    }


def run(study: Place, *overrides: str, storage: Place = DEFAULT_STORAGE) -> dict[str, Any]:
    """Run or resume a study: a file, or a shipped study's name. Gives its `results.json`.

    Each override is `KEY=VALUE`. A study that cannot finish raises `posetune.errors.StudyError`.
    """
    from posetune.study.file import load_study
    from posetune.study.plan import make_plan

    planned = make_plan(load_study(os.fspath(study), overrides))
    from posetune.runner import run_study

    return run_study(planned, _lasting(storage))


def embed(faces: Place, model: Place, out: Place) -> int:
    """Write a Parquet file of the faces' labels and `embedding`. Gives the number of faces."""
    from poseface.data.embeddings import refuse_to_overwrite, write_embeddings
    from poseface.data.selection import Selection
    from poseface.location import Location

    folder, file = Location.of(faces), _lasting(out)
    selection = Selection([folder])
    refuse_to_overwrite(file, folder)
    write_embeddings(selection.labels, _embed(selection, model), file)
    return len(selection)


def evaluate(faces: Place, model: Place) -> dict[str, Any]:
    """Rank-1 by yaw, with every near-frontal face as the gallery and every other as a probe."""
    from poseface.data.selection import Selection
    from poseface.evaluation.lineup import whole_table_lineup
    from poseface.location import Location

    selection = Selection([Location.of(faces)])
    lineup = whole_table_lineup(selection.labels, str(faces))
    embeddings = _embed(selection, model)
    from poseface.evaluation.identification import identify

    return identify(embeddings, selection.labels, lineup)


def ui(storage: Place = DEFAULT_STORAGE, port: int = 5000) -> NoReturn:
    """Replace this process with the MLflow UI, on loopback."""
    from poseface.location import Location
    from posetune.tracking.server import serve

    serve(Location.of(storage), port)


def _embed(faces: "Selection", model: Place) -> "NDArray[np.float32]":
    """`model` is an ONNX file, or a study's folder."""
    import numpy as np

    from poseface.location import Location
    from poseface.models.recogniser import Recogniser
    from posetune.progress import phase

    file = Location.of(model)
    recogniser = Recogniser(file / "model.onnx" if file.exists() and not file.is_file() else file)
    batches, done = [], 0
    with phase("Embedding", "faces", len(faces)) as shown:
        for pixels in faces.batches(recogniser.size):
            batches.append(recogniser(pixels))
            shown.update(done := done + len(pixels))
    return np.concatenate(batches)


def _lasting(place: Place) -> "Location":
    """Somewhere to write. A Ray job's working folder is a copy that is deleted with the job."""
    from poseface.location import Location

    location = Location.of(place)
    if "/runtime_resources/working_dir_files/" in location.url:
        raise InputError(
            f"{place} is inside the job's working folder, which Ray deletes when the job ends. "
            "Give an absolute path or an s3:// URL (for a study, with --storage)."
        )
    return location
