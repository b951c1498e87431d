"""The commands that run a model over a face table."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, cast

from posetune.api.places import Place, lasting

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from poseface.data.selection import Pixels, Selection
    from poseface.data.table import Rows

_REPEATED_OPTIONS = {
    "false_accept_rates": "false-accept-rate",
    "pose_edges_deg": "pose-edge-deg",
    "metrics": "metric",
}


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
    import numpy as np

    from poseface.data.embeddings import refuse_to_overwrite, write_embeddings
    from poseface.data.selection import Selection, from_afar, labelled, views_of
    from poseface.location import Location

    _require_at_least("--shrink-px", shrink_px, 1)
    folder, file = Location.of(faces), lasting(out)
    selection = Selection([folder])
    wanted = labelled(selection.labels, {"capture": capture, "expression": expression})
    refuse_to_overwrite(file, folder)

    def views_for(pixels: "Pixels") -> list["Pixels"]:
        return views_of(from_afar(pixels, shrink_px), mirrors)

    views = _embed(selection, model, views_for, rows := np.flatnonzero(wanted))
    write_embeddings(selection.labels.take(rows), views, file)
    return len(rows)


def evaluate(
    faces: Place,
    model: Place,
    *,
    captures: str = "shared",
    shrink_px: int | None = None,
    seed: int = 0,
    **settings: Any,
) -> dict[str, Any]:
    """Every protocol that the table supports. `settings` are those of `ProtocolSettings`.

    With `shrink_px`, the probes and the second face of each pair are seen from afar. The module
    of a metric may be in the working folder.
    """
    from poseface.data.pair_lists import read_pairs
    from poseface.data.poses import is_turned
    from poseface.data.selection import Selection, from_afar, views_of
    from poseface.data.table import is_synthetic
    from poseface.errors import InputError
    from poseface.evaluation.lineup import Captures, require_lineup
    from poseface.evaluation.protocol_settings import ProtocolSettings
    from poseface.evaluation.user_metrics import load_metrics
    from poseface.evaluation.verification import require_paired_faces
    from poseface.location import Location
    from poseface.plugins import look_in_working_folder
    from posetune.api.options import settings_of

    protocol = settings_of(ProtocolSettings, settings, **_REPEATED_OPTIONS)
    _require_at_least("--shrink-px", shrink_px, 1)
    _require_at_least("--seed", seed, 0)
    if captures not in ("shared", "separate"):
        raise InputError(f"--captures must be shared or separate, not {captures!r}.")
    rule = cast(Captures, captures)
    if protocol.metrics:
        look_in_working_folder()
    load_metrics(protocol)

    selection = Selection([folder := Location.of(faces)])
    labels, pairs = selection.labels, read_pairs(folder)
    require_paired_faces(pairs, labels)
    if is_turned(labels).any() or not (pairs or protocol.metrics):
        require_lineup(labels, rule, str(faces))

    def views_for(pixels: "Pixels") -> list["Pixels"]:
        if shrink_px is None:
            return views_of(pixels, mirrored=bool(pairs))
        return [*views_of(pixels, mirrored=True), from_afar(pixels, shrink_px)]

    views = _embed(selection, model, views_for)
    from poseface.evaluation.protocols import measure

    return {
        "datasets": labels["dataset"].drop_null().unique().to_pylist(),
        "synthetic": is_synthetic(labels),
        "captures": captures,
        "shrink_px": shrink_px,
        **measure(labels, views, pairs, rule, protocol, seed),
    }


def _require_at_least(option: str, value: int | None, least: int) -> None:
    from poseface.errors import InputError

    if value is not None and value < least:
        raise InputError(f"{option} must be {least} or more, not {value}.")


def _embed(
    faces: "Selection",
    model: Place,
    views_for: Callable[["Pixels"], list["Pixels"]],
    rows: "Rows | None" = None,
) -> "NDArray[np.float32]":
    """[views, faces, features]. `model` is an ONNX file, or a study's folder."""
    import numpy as np

    from poseface.location import Location
    from poseface.models.recogniser import Recogniser
    from posetune.progress import phase

    file = Location.of(model)
    recogniser = Recogniser(file / "model.onnx" if file.exists() and not file.is_file() else file)
    batches, done = [], 0
    with phase("Embedding", "faces", len(faces if rows is None else rows)) as shown:
        for pixels in faces.batches(recogniser.size, rows):
            batches.append(np.stack([recogniser(view) for view in views_for(pixels)]))
            shown.update(done := done + len(pixels))
    return np.concatenate(batches, axis=1)
