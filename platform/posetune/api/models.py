"""The commands that run a model over a face table."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from poseface.data.embeddings import refuse_to_overwrite, write_embeddings
from poseface.data.names import require_one_spelling
from poseface.data.pair_lists import read_pairs
from poseface.data.poses import has_estimates, is_turned
from poseface.data.selection import Pixels, Selection, from_afar, is_among, labelled, views_of
from poseface.data.table import FaceTable, Rows, is_synthetic
from poseface.errors import InputError
from poseface.evaluation.lineup import Captures, require_lineup
from poseface.evaluation.protocol_settings import ProtocolSettings
from poseface.evaluation.user_metrics import load_metrics
from poseface.evaluation.verification import require_paired_faces
from poseface.location import Location
from poseface.models.convention import Convention
from poseface.plugins import look_in_working_folder
from posetune.api.locations import Place, lasting
from posetune.api.options import settings_as_keywords
from posetune.progress import phase


@settings_as_keywords()
def embed(
    faces: Place,
    model: Place,
    out: Place,
    *,
    capture: Sequence[str] = (),
    expression: Sequence[str] = (),
    mirrors: bool = False,
    shrink_px: int | None = None,
    stated: Convention,
) -> int:
    """Write a Parquet file of the faces' labels and `embedding`. Gives the number of faces.

    faces: A face table.
    out: The Parquet file to write.
    capture: Only faces with this label.
    expression: Only faces with this label.
    mirrors: Add each mirror image's embedding, for `poses`.
    shrink_px: Keep only the detail of a crop this small, as from afar.
    """
    _require_at_least("--shrink-px", shrink_px, 1)
    folder, file = Location.of(faces), lasting(out)
    selection = Selection([folder])
    wanted = labelled(selection.labels, {"capture": capture, "expression": expression})
    refuse_to_overwrite(file, folder)

    def views_for(pixels: Pixels) -> list[Pixels]:
        return views_of(from_afar(pixels, shrink_px), mirrors)

    views, used = _embed(selection, model, stated, views_for, rows := np.flatnonzero(wanted))
    write_embeddings(selection.labels.take(rows), views, file, used)
    return len(rows)


@settings_as_keywords()
def evaluate(
    faces: Place,
    model: Place,
    *,
    captures: str = "shared",
    shrink_px: int | None = None,
    seed: int = 0,
    protocol: ProtocolSettings,
    stated: Convention,
) -> dict[str, Any]:
    """Every protocol that the table supports. A metric's module may be in the working folder.

    faces: A face table.
    captures: `separate` takes gallery and probes from different captures.
    shrink_px: See probes, and each pair's second face, as a crop this small.
    seed: Seeds P1's draws.
    """
    _require_at_least("--shrink-px", shrink_px, 1)
    _require_at_least("--seed", seed, 0)
    if captures not in ("shared", "separate"):
        raise InputError(f"--captures must be shared or separate, not {captures!r}.")
    rule = cast(Captures, captures)
    if protocol.metrics:
        look_in_working_folder()
    load_metrics(protocol)

    selection = Selection([table := FaceTable(folder := Location.of(faces))])
    labels, pairs = selection.labels, read_pairs(folder)
    require_paired_faces(pairs, labels)
    require_one_spelling(labels, str(faces))
    if is_turned(labels).any() or not (pairs or protocol.metrics):
        require_lineup(labels, rule, str(faces))

    def views_for(pixels: Pixels) -> list[Pixels]:
        if shrink_px is None:
            return views_of(pixels, mirrored=bool(pairs))
        return [*views_of(pixels, mirrored=True), from_afar(pixels, shrink_px)]

    views, used = _embed(selection, model, stated, views_for)
    from poseface.evaluation.protocols import measure

    found = {
        "model": used,
        "table": {"path": str(folder), "digest": table.digest},
        "mirrors_summed_in_pairs": bool(pairs),
        "yaw_estimated": has_estimates(labels),
        "datasets": labels["dataset"].drop_null().unique().to_pylist(),
        "synthetic": is_synthetic(labels),
        "captures": captures,
        "shrink_px": shrink_px,
        **measure(labels, views, pairs, rule, protocol, seed),
    }
    if tested := _test_people(Location.of(model), table.digest):
        own = is_among(labels, tested)
        found["test_people"] = measure(
            labels.filter(own), views[:, own], pairs, rule, protocol, seed, leave_out_pairs=True
        )
    return found


def _test_people(model: Location, digest: str) -> list[str]:
    """If the model is a study's, and that study trained on this very table."""
    from posetune.report.outputs import RESULTS, read_results

    folder = model.parent if model.name == "model.onnx" else model
    if folder.is_file() or not (folder / "study.json").exists() or not (folder / RESULTS).exists():
        return []
    results = read_results(folder)
    trained = results["model"]["name"] != "untrained" and results["data"][-1]["digest"] == digest
    return list(results["test"]["people"]) if trained else []


def _require_at_least(option: str, value: int | None, least: int) -> None:
    if value is not None and value < least:
        raise InputError(f"{option} must be {least} or more, not {value}.")


def _embed(
    faces: Selection,
    model: Place,
    stated: Convention,
    views_for: Callable[[Pixels], list[Pixels]],
    rows: Rows | None = None,
) -> tuple[NDArray[np.float32], dict[str, Any]]:
    """[views, faces, features], and which model gave them from what input."""
    from poseface.models.calibration import Sample, calibrate
    from poseface.models.recogniser import model_file, model_hash, open_recogniser

    file = model_file(model)
    file = file / "model.onnx" if file.exists() and not file.is_file() else file
    batches, done = [], 0
    with phase("Embedding", "faces", len(faces if rows is None else rows)) as shown:
        recogniser = open_recogniser(file)
        convention = calibrate(recogniser, stated, Sample.of(faces))
        used = {"file": str(file), "sha256": model_hash(file)} | convention.model_dump()
        for pixels in faces.batches(size := recogniser.size(convention), rows):
            batches.append(np.stack([recogniser(view, convention) for view in views_for(pixels)]))
            shown.update(done := done + len(pixels), f"fed as {convention}")
    return np.concatenate(batches, axis=1), used | {"input_px": list(size)}
