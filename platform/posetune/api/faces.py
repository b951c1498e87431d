"""The commands on face tables."""

from collections import Counter
from typing import TYPE_CHECKING, Any

from posetune.api.places import Place, lasting

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from poseface.data.selection import Selection


def import_faces(
    format: str, source: Place, out: Place, detector: Place | None = None
) -> dict[str, Any]:
    """Align a data set's photos into a new face table. Gives counts of what it holds."""
    from poseface.data.alignment import Detector
    from poseface.data.importers import align_photos, find_photos
    from poseface.data.table import FaceTable, write_table
    from poseface.location import Location
    from posetune.progress import counted

    root, folder = Location.of(source), lasting(out)
    photos = find_photos(format, root)
    faces = align_photos(photos, root, Detector(Location.of(detector)) if detector else None)
    write_table(counted(faces, "Aligning", "photos", len(photos)), folder)
    labels = FaceTable(folder).labels
    return {
        "faces": len(labels),
        "people": len(labels["identity"].unique()),
        "alignment": dict(Counter(labels["alignment"].to_pylist())),
    }


def embed(faces: Place, model: Place, out: Place) -> int:
    """Write a Parquet file of the faces' labels and `embedding`. Gives the number of faces."""
    from poseface.data.embeddings import refuse_to_overwrite, write_embeddings
    from poseface.data.selection import Selection
    from poseface.location import Location

    folder, file = Location.of(faces), lasting(out)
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
