"""The stage that runs every protocol on some test faces. It writes `found.json`, by model."""

from collections.abc import Mapping, Sequence

from poseface.data.pair_lists import read_pairs
from poseface.data.selection import Runs, Selection
from poseface.evaluation.lineup import Captures
from poseface.evaluation.protocol_settings import ProtocolSettings
from poseface.evaluation.protocols import measure
from poseface.location import Location
from poseface.stages.scoring import Model, embedded
from poseface.stages.worker import Worker


def measure_models(
    out: Location,
    worker: Worker,
    *,
    models: Mapping[str, Model],
    tables: Sequence[Location],
    people: Sequence[str] | None,
    barred: Sequence[Runs],
    views: Location | None,
    captures: Captures,
    settings: ProtocolSettings,
    seed: int,
) -> None:
    if worker.rank != 0:
        return
    labels, pairs = Selection(tables, people, barred, views).labels, read_pairs(tables[-1])
    found = {
        name: measure(
            labels,
            embedded(*model).views.numpy(),
            pairs,
            captures,
            settings,
            seed,
            leave_out_pairs=people is not None,
        )
        for name, model in models.items()
    }
    (out / "found.json").write_json(found)
