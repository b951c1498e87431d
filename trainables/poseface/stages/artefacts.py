"""The files that stages hand to each other: weights, and cached features."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import safetensors.torch
import torch
from torch import Tensor

from poseface.data.embeddings import to_column, to_matrix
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

    def write(self, folder: Location, part: int) -> None:
        table = self.labels.select(_LABELS)
        for name, view in zip(("feature", "mirrored"), self.views.cpu().numpy(), strict=False):
            table = table.append_column(name, to_column(view))
        sink = pa.BufferOutputStream()
        with pa.ipc.new_file(sink, table.schema) as writer:
            writer.write_table(table)
        (folder / f"part-{part:05}.arrow").write_bytes(sink.getvalue())

    @classmethod
    def read(cls, folder: Location) -> "Features":
        parts = [pa.ipc.open_file(part.open()).read_all() for part in folder.children(".arrow")]
        table = pa.concat_tables(parts)
        views = [to_matrix(table[name]) for name in table.column_names if name not in _LABELS]
        return cls(table.select(_LABELS), torch.from_numpy(np.stack(views)))
