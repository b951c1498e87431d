"""The commands that run a model over a face table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from poseface.data.embeddings import refuse_to_overwrite, write_embeddings
from poseface.data.selection import Pixels, Selection, from_afar, is_among, labelled, views_of
from poseface.errors import InputError
from poseface.evaluation.protocol_settings import ProtocolSettings
from poseface.evaluation.user_metrics import load_metrics
from poseface.location import Location
from poseface.models.convention import Convention
from poseface.plugins import look_in_working_folder
from posetune.api.locations import Place, lasting
from posetune.api.measuring import Bench, Probing, embed_faces
from posetune.api.options import settings_as_keywords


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
    """Write a Parquet file of the faces' labels and `embedding`. Returns the number of faces.

    faces: The face table to embed.
    out: The Parquet file to write.
    capture: Embed only the faces with this capture (photo session) label.
    expression: Embed only the faces with this expression label.
    mirrors: Also write the embedding of each face's mirror image, which `poses --mirrors` needs.
    shrink_px: Downsample each face to this many pixels a side, to simulate a distant camera.
    """
    _require_at_least("--shrink-px", shrink_px, 1)
    folder, file = Location.of(faces), lasting(out)
    selection = Selection([folder])
    wanted = labelled(selection.labels, {"capture": capture, "expression": expression})
    refuse_to_overwrite(file, folder)

    def views_for(pixels: Pixels) -> list[Pixels]:
        return views_of(from_afar(pixels, shrink_px), mirrors)

    rows = np.flatnonzero(wanted)
    views, used = embed_faces(selection, model, stated, views_for, rows)
    write_embeddings(selection.labels.take(rows), views, file, used)
    return len(rows)


@settings_as_keywords()
def evaluate(
    faces: Place,
    model: Place,
    *,
    seed: int = 0,
    probing: Probing,
    protocol: ProtocolSettings,
    stated: Convention,
) -> dict[str, Any]:
    """Evaluate a model under every protocol that the table supports.

    The module of your own metric may be in the working folder.

    faces: The face table to evaluate on.
    seed: The random seed of the galleries that MultiPIE's protocol P1 draws.
    """
    _require_at_least("--seed", seed, 0)
    if protocol.metrics:
        look_in_working_folder()
    load_metrics(protocol)

    bench = Bench.of(faces, probing, bool(protocol.metrics))
    views, used = bench.embed(model, stated)
    from poseface.evaluation.protocols import measure

    labels, rules = bench.table.labels, (bench.pairs, bench.captures, protocol, seed)
    found = {"model": used, **bench.record(), **measure(labels, views, *rules)}
    if tested := bench.unseen_people(model):
        own = is_among(labels, tested)
        found["test_people"] = measure(
            labels.filter(own), views[:, own], *rules, leave_out_pairs=True
        )
    return found


def _require_at_least(option: str, value: int | None, least: int) -> None:
    if value is not None and value < least:
        raise InputError(f"{option} must be {least} or more, not {value}.")
