"""The commands that run a model over a face table."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from posetune.api.places import Place, lasting

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from poseface.data.selection import Selection


def embed(
    faces: Place,
    model: Place,
    out: Place,
    *,
    capture: Sequence[str] = (),
    expression: Sequence[str] = (),
    mirrors: bool = False,
    shrink_px: int | None = None,
) -> int:
    """Write a Parquet file of the faces' labels and `embedding`. Gives the number of faces.

    `capture` and `expression` keep only the faces with one of those labels.
    """
    from poseface.data.embeddings import refuse_to_overwrite, write_embeddings
    from poseface.data.selection import Selection, labelled, to_runs
    from poseface.data.table import FaceTable
    from poseface.errors import InputError
    from poseface.location import Location

    if shrink_px is not None and shrink_px < 1:
        raise InputError(f"--shrink-px must be 1 or more, not {shrink_px}.")
    folder, file = Location.of(faces), lasting(out)
    wanted = labelled(FaceTable(folder).labels, {"capture": capture, "expression": expression})
    selection = Selection([folder], barred=[to_runs(~wanted)])
    refuse_to_overwrite(file, folder)
    write_embeddings(selection.labels, _embed(selection, model, mirrors, shrink_px), file)
    return len(selection)


def evaluate(faces: Place, model: Place) -> dict[str, Any]:
    """Rank-1 by yaw where the table has angles, and `verification` where it has pair lists.

    Every near-frontal face is in the gallery, and every other is a probe.
    """
    from poseface.data.pair_lists import read_pairs
    from poseface.data.poses import is_turned
    from poseface.data.selection import Selection
    from poseface.data.table import is_synthetic
    from poseface.evaluation.lineup import whole_table_lineup
    from poseface.evaluation.verification import paired_rows, verify
    from poseface.location import Location

    selection = Selection([folder := Location.of(faces)])
    labels, pairs = selection.labels, read_pairs(folder)
    rows = paired_rows(pairs, labels) if pairs else None
    only_pairs = pairs and not is_turned(labels).any()
    lineup = None if only_pairs else whole_table_lineup(labels, str(faces))
    views = _embed(selection, model, mirrored=bool(pairs))
    found: dict[str, Any] = {
        "datasets": labels["dataset"].drop_null().unique().to_pylist(),
        "synthetic": is_synthetic(labels),
    }
    if lineup:
        from poseface.evaluation.identification import identify

        found |= identify(views[0], labels, lineup)
    if rows is not None:
        found["verification"] = verify(views.sum(0), pairs, rows)
    return found


def _embed(
    faces: "Selection", model: Place, mirrored: bool, shrink_px: int | None = None
) -> "NDArray[np.float32]":
    """[views, faces, features]. `model` is an ONNX file, or a study's folder."""
    import numpy as np

    from poseface.data.selection import from_afar, views_of
    from poseface.location import Location
    from poseface.models.recogniser import Recogniser
    from posetune.progress import phase

    file = Location.of(model)
    recogniser = Recogniser(file / "model.onnx" if file.exists() and not file.is_file() else file)
    batches, done = [], 0
    with phase("Embedding", "faces", len(faces)) as shown:
        for pixels in faces.batches(recogniser.size):
            views = views_of(from_afar(pixels, shrink_px), mirrored)
            batches.append(np.stack([recogniser(view) for view in views]))
            shown.update(done := done + len(pixels))
    return np.concatenate(batches, axis=1)
