"""The files that stages hand to each other: weights, their settings, and cached features."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor

from poseface.data.embeddings import to_column, to_matrix
from poseface.data.selection import VIEW
from poseface.data.table import Rows, dealt
from poseface.location import Location
from poseface.stages.settings import EmbeddingSettings

_WEIGHTS = "weights.safetensors"
_TRUNK = "trunk.json"
_LABELS = ["identity", "yaw_deg", "pitch_deg", "pose_estimated", "capture", "source", VIEW]
_VIEWS = ("feature", "mirrored", "distant")
_DISTANT_PX = b"distant_px"


def write_weights(weights: Mapping[str, Tensor], folder: Location) -> None:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in weights.items()}
    (folder / _WEIGHTS).write_bytes(safetensors.torch.save(tensors))


def read_weights(folder: Location) -> dict[str, Tensor]:
    return safetensors.torch.load((folder / _WEIGHTS).read_bytes())


def write_settings(settings: EmbeddingSettings, folder: Location) -> None:
    """Without the backbone, whose file may be a copy that is gone by the time this is read."""
    (folder / _TRUNK).write_json(settings.model_dump(exclude={"backbone"}))


def read_settings(folder: Location) -> EmbeddingSettings:
    """What trained the weights in this folder."""
    return EmbeddingSettings.model_validate((folder / _TRUNK).read_json())


def require_distant(cached_px: int | None, probe_px: int | None) -> None:
    if probe_px not in (None, cached_px):
        raise ValueError(f"probe_px is {probe_px}, but the features were cached with {cached_px}")


@dataclass(frozen=True)
class Features:
    labels: pa.Table
    views: Tensor
    """[views, faces, features]: each face as it is, then any of mirrored and from afar."""
    distant_px: int | None = None
    """The side that the last view was shrunk to, if it is from afar."""

    def as_scored(self, probes: Rows, probe_px: int | None) -> Tensor:
        """[faces, features]: each face as it is, but with `probe_px` the probes from afar."""
        require_distant(self.distant_px, probe_px)
        if probe_px is None:
            return self.views[0]
        rows = torch.as_tensor(probes)
        return self.views[0].index_copy(0, rows, self.views[-1, rows])

    def write(self, folder: Location, first_row: int) -> None:
        kept = [name for name in _LABELS if name in self.labels.column_names]
        table, names = self.labels.select(kept), list(_VIEWS[: len(self.views)])
        if self.distant_px:
            names[-1] = _VIEWS[-1]
            table = table.replace_schema_metadata({_DISTANT_PX: str(self.distant_px)})
        for name, view in zip(names, self.views.cpu().numpy(), strict=True):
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

    def read(self, rows: Rows | None = None) -> Features:
        """These rows (default: all)."""
        rows = np.arange(len(self.labels)) if rows is None else rows
        views = np.empty((self.views, len(rows), self.width), np.float32)
        for number, view in enumerate(views):
            self.copy(number, rows, view)
        return Features(self.labels.take(rows), torch.from_numpy(views), self.distant_px)

    def copy(self, view: int, rows: Rows, into: NDArray[np.float32]) -> None:
        parts, done = self._parts[view], 0
        for part, own in dealt(rows, map(len, parts), parts):
            into[done : done + len(own)] = part[own]
            done += len(own)
