"""The files that stages hand to each other: weights, and cached features."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import safetensors.torch
import torch
from torch import Tensor

from poseface.data.embeddings import to_column, to_matrix
from poseface.data.table import Rows, dealt
from poseface.location import Location

_WEIGHTS = "weights.safetensors"
_LABELS = ["identity", "yaw_deg", "capture", "source"]


def write_weights(weights: Mapping[str, Tensor], folder: Location) -> None:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in weights.items()}
    (folder / _WEIGHTS).write_bytes(safetensors.torch.save(tensors))


def read_weights(folder: Location) -> dict[str, Tensor]:
    return safetensors.torch.load((folder / _WEIGHTS).read_bytes())


@dataclass(frozen=True)
class Features:
    labels: pa.Table
    views: Tensor
    """[views, faces, features]: each face as it is, and then mirrored if that was asked for."""

    def write(self, folder: Location, first_row: int) -> None:
        table = self.labels.select(_LABELS)
        for name, view in zip(("feature", "mirrored"), self.views.cpu().numpy(), strict=False):
            table = table.append_column(name, to_column(view))
        sink = pa.BufferOutputStream()
        with pa.ipc.new_file(sink, table.schema) as writer:
            writer.write_table(table)
        (folder / f"part-{first_row:010}.arrow").write_bytes(sink.getvalue())

    @classmethod
    def read(cls, folder: Location, rows: Rows | None = None) -> "Features":
        """These rows (default: all). The files are mapped, so only those rows take memory."""
        table = pa.concat_tables(map(_mapped, folder.children(".arrow")))
        return cls._of(table, np.arange(len(table)) if rows is None else rows)

    @classmethod
    def parts(cls, folder: Location) -> Iterator[tuple[int, "Features"]]:
        """File by file, each with the number of its first row."""
        first_row = 0
        for table in map(_mapped, folder.children(".arrow")):
            yield first_row, cls._of(table, np.arange(len(table)))
            first_row += len(table)

    @classmethod
    def _of(cls, table: pa.Table, rows: Rows) -> "Features":
        names = [name for name in table.column_names if name not in _LABELS]
        views = np.empty((len(names), len(rows), table[names[0]].type.list_size), np.float32)
        for view, name in zip(views, names, strict=True):
            chunks, done = table[name].chunks, 0
            for chunk, own in dealt(rows, map(len, chunks), chunks):
                view[done : done + len(own)] = to_matrix(chunk)[own]
                done += len(own)
        return cls(table.select(_LABELS).take(rows), torch.from_numpy(views))


def _mapped(file: Location) -> pa.Table:
    return pa.ipc.open_file(file.open()).read_all()
