"""Cached features, which stages hand to each other."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from poseface.data.embeddings import to_column, to_matrix
from poseface.data.selection import VIEW, is_among
from poseface.data.table import Rows
from poseface.evaluation.lineup import Lineup, Scoring
from poseface.location import Location
from poseface.methods.model import Embedded
from poseface.training.pairs import PERSON

VALUES_AT_ONCE = 2**24
_LABELS = [
    "identity",
    "yaw_deg",
    "pitch_deg",
    "roll_deg",
    "pose_estimated",
    "capture",
    "source",
    "role",
    VIEW,
    PERSON,
]
_VIEWS = ("feature", "mirrored", "distant")
_DISTANT_PX = b"distant_px"


def require_distant(cached_px: int | None, probe_px: int | None) -> None:
    if probe_px not in (None, cached_px):
        raise ValueError(f"probe_px is {probe_px}, but the features were cached with {cached_px}")


@dataclass(frozen=True)
class Features:
    labels: pa.Table
    views: Tensor
    """[views, faces, features]: each face as it is, then any of mirrored and downsampled."""
    distant_px: int | None = None
    """The side that the last view was downsampled to, if it was."""

    def lined_up(self, scoring: Scoring, people: Collection[str]) -> tuple[Tensor, Lineup]:
        """These people's gallery and then their probes, with a lineup of those rows."""
        rows, lineup = lined_up_rows(self, scoring, people)
        return self.views.flatten(0, 1)[rows], lineup

    def write(self, folder: Location, first_row: int) -> None:
        kept = [name for name in _LABELS if name in self.labels.column_names]
        table, names = self.labels.select(kept), list(_VIEWS[: len(self.views)])
        if self.distant_px:
            names[-1] = _VIEWS[-1]
            table = table.replace_schema_metadata({_DISTANT_PX: str(self.distant_px)})
        # Arrow has no bfloat16, which unlike float16 holds features of any size.
        views = self.views.view(torch.uint16) if self.views.dtype == torch.bfloat16 else self.views
        for name, view in zip(names, views.cpu().numpy(), strict=True):
            table = table.append_column(name, to_column(view))
        sink = pa.BufferOutputStream()
        with pa.ipc.new_file(sink, table.schema) as writer:
            writer.write_table(table)
        (folder / f"part-{first_row:010}.arrow").write_bytes(sink.getvalue())


class FeatureCache:
    """Stored features. The files are mapped, so only the rows that are read take memory."""

    def __init__(self, folder: Location) -> None:
        files = folder.children(".arrow")
        table = pa.concat_tables(pa.ipc.open_file(file.open()).read_all() for file in files)
        names = [name for name in _VIEWS if name in table.column_names]
        self.labels: pa.Table = table.drop_columns(names).replace_schema_metadata()
        self.distant_px = int((table.schema.metadata or {}).get(_DISTANT_PX, 0)) or None
        self._parts = [list(map(to_matrix, table[name].chunks)) for name in names]
        self.views, self.width = len(names), int(self._parts[0][0].shape[1])
        self._flat = [part for view in self._parts for part in view]
        self._starts = np.cumsum([0, *map(len, self._flat)])
        self.size_bytes = sum(part.nbytes for part in self._flat)

    def read(self, rows: Rows | None = None) -> Features:
        """These rows (default: all)."""
        rows = np.arange(len(self.labels)) if rows is None else rows
        views = self.gather(np.arange(self.views)[:, None] * len(self.labels) + rows)
        return Features(self.labels.take(rows), views.float(), self.distant_px)

    def gather(self, rows: Rows) -> Tensor:
        """[*rows.shape, features], as stored. A view's rows follow those of the view before."""
        found = np.empty((*rows.shape, self.width), self._flat[0].dtype)
        part = np.searchsorted(self._starts, rows, "right") - 1
        for number in np.unique(part).tolist():
            own = part == number
            found[own] = self._flat[number][rows[own] - self._starts[number]]
        values = torch.from_numpy(found)
        return values.view(torch.bfloat16) if values.dtype == torch.uint16 else values


def lined_up_rows(
    faces: Features | FeatureCache, scoring: Scoring, people: Collection[str]
) -> tuple[Rows, Lineup]:
    """Of these people's gallery and then their probes, counted through all views."""
    require_distant(faces.distant_px, scoring.probe_px)
    lineup = scoring.line_up(faces.labels, is_among(faces.labels, people))
    views = faces.views if isinstance(faces.views, int) else len(faces.views)
    probes = lineup.probes + (views - 1) * len(faces.labels) * bool(scoring.probe_px)
    return np.concatenate([lineup.gallery, probes]), lineup.compacted()


@torch.no_grad()
def read_features(model: Embedded, people: Collection[str] | None = None) -> Features:
    """The model's output for these people's faces (default: everyone's)."""
    cache = FeatureCache(model.features)
    wanted = np.ones(len(cache.labels), bool) if people is None else is_among(cache.labels, people)
    rows, net = np.flatnonzero(wanted), nn.Sequential(*(part.load() for part in model.parts)).eval()
    if not model.parts:
        return cache.read(rows)
    blocks = np.array_split(rows, 1 + len(rows) * cache.views * cache.width // VALUES_AT_ONCE)
    outputs = [torch.stack(list(map(net, cache.read(block).views))) for block in blocks]
    return Features(cache.labels.take(rows), torch.cat(outputs, dim=1), cache.distant_px)
