"""How many people and images a table has at each pose."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from poseface.data.poses import BIN_DEG, signed_bins
from poseface.data.roles import distractors, has_roles
from poseface.data.table import is_synthetic


def binned(labels: pa.Table) -> pa.Table:
    """Each row's number, identity, and bins of yaw and pitch, which are null where unknown."""
    bins = {
        angle: pa.array(signed_bins(labels, angle), from_pandas=True).cast(pa.int64())
        for angle in ("yaw_deg", "pitch_deg")
    }
    return pa.table(bins | {"identity": labels["identity"], "row": np.arange(len(labels))})


def coverage(labels: pa.Table) -> dict[str, Any]:
    counts = binned(labels).group_by(["yaw_deg", "pitch_deg"])
    counts = counts.aggregate([("identity", "count_distinct"), ("row", "count")])
    counts = counts.rename_columns({"identity_count_distinct": "people", "row_count": "images"})
    poses = counts.sort_by([("pitch_deg", "descending"), ("yaw_deg", "ascending")]).to_pylist()
    filled = {(p["yaw_deg"], p["pitch_deg"]) for p in poses if p["yaw_deg"] is not None}
    return {
        "faces": len(labels),
        "people": len(labels["identity"].unique()),
        "synthetic": is_synthetic(labels),
        "alignment": _counts(labels["alignment"]),
        "detector_missed": pc.sum(labels["detector_missed"], min_count=0).as_py(),
        "pose_estimated": pc.sum(labels["pose_estimated"], min_count=0).as_py(),
        "splits": _counts(labels["split"]),
        **({"roles": _roles(labels)} if has_roles(labels) else {}),
        "poses": poses,
        "empty_bins": [
            {"yaw_deg": yaw, "pitch_deg": pitch}
            for pitch in axis([pitch for _, pitch in filled])[::-1]
            for yaw in axis([yaw for yaw, _ in filled])
            if (yaw, pitch) not in filled
        ],
    }


def pose_grid(poses: list[dict[str, Any]]) -> list[list[str]]:
    """A heading of pitches, then a line of `people/images` for each yaw."""
    cells = {(p["yaw_deg"], p["pitch_deg"]): f"{p['people']}/{p['images']}" for p in poses}
    yaws, pitches = (axis(list(bins)) for bins in zip(*cells, strict=True))
    lines = [[angle_text(yaw), *(cells.get((yaw, p), "·") for p in pitches)] for yaw in yaws]
    return [["", *map(angle_text, pitches)], *lines]


def axis(bins: list[int | None]) -> list[int | None]:
    """Every bin from the lowest of these to the highest, after `None` if that is among them."""
    known = [each for each in bins if each is not None]
    span = range(min(known), max(known) + 1, BIN_DEG) if known else ()
    return [*([None] if None in bins else []), *span]


def angle_text(end: int | None) -> str:
    return "unknown" if end is None else f"{end:+}°".replace("+0", "0").replace("-", "−")


def _roles(labels: pa.Table) -> dict[str, int]:
    counts = {"gallery": 0, "probe": 0} | _counts(labels["role"])
    return counts | {"distractors": len(distractors(labels))}


def _counts(column: pa.ChunkedArray) -> dict[str, int]:
    return {
        each["values"]: each["counts"] for each in column.drop_null().value_counts().to_pylist()
    }
