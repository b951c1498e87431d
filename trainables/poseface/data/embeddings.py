"""Embeddings as an Arrow column, and the file that `posetune embed` writes."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from poseface.data.columns import LABELS
from poseface.data.formats import check_format
from poseface.data.poses import degrees_of
from poseface.data.writing import write_parquet
from poseface.errors import InputError
from poseface.location import Location

FORMAT = 1
MIRRORED = "mirrored_embedding"
_VIEWS = ("embedding", MIRRORED)
_LABELS_READ = [
    "identity",
    "yaw_deg",
    "pitch_deg",
    "pose_estimated",
    "source",
    "split",
    "synthetic",
]
_FORMAT_KEY = b"posetune.embeddings"
_MODEL_KEY = b"posetune.model"
_VALUES_A_CHUNK = 2**30


def to_column(matrix: NDArray[np.float32]) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])


def to_matrix(column: pa.Array) -> NDArray[np.float32]:
    return np.asarray(column.flatten()).reshape(len(column), -1)


def write_embeddings(
    labels: pa.Table,
    views: NDArray[np.float32],
    file: Location,
    model: Mapping[str, Any] | None = None,
) -> None:
    """`views` is [views, faces, features]: the faces', and then perhaps their mirror images'.

    `model` says what made them, and goes into the file's metadata.
    """
    for name, view in zip(_VIEWS, views, strict=False):
        # One Arrow list array holds under 2**31 values, which a few million faces exceed.
        parts = map(to_column, np.array_split(view, 1 + view.size // _VALUES_A_CHUNK))
        labels = labels.append_column(name, pa.chunked_array(parts).cast(pa.list_(pa.float32())))
    write_parquet(
        labels.replace_schema_metadata({_FORMAT_KEY: str(FORMAT), _MODEL_KEY: json.dumps(model)}),
        file,
    )


def read_embeddings(file: Location, mirrored: bool) -> tuple[pa.Table, NDArray[np.float32]]:
    """The labels and the views, from `embed` or any tool that writes the same columns."""
    if not file.is_file():
        raise InputError(f"{file} is not a file of embeddings. `posetune embed` writes one.")
    try:
        stored = pq.ParquetFile(file.open())
        schema = stored.schema_arrow
        check_format(schema, _FORMAT_KEY, FORMAT, file)
        if missing := [name for name in ("identity", _VIEWS[0]) if name not in schema.names]:
            raise InputError(f"{file} is not a file of embeddings: it lacks {', '.join(missing)}.")
        if not stored.metadata.num_rows:
            raise InputError(f"{file} has no rows.")
        names = [name for name in _VIEWS[: 1 + mirrored] if name in schema.names]
        table = stored.read([name for name in (*_LABELS_READ, *names) if name in schema.names])
        return _labels(table, file), np.stack([_matrix(table, name, file) for name in names])
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"{file} cannot be read as embeddings: {error}") from error


def _labels(table: pa.Table, file: Location) -> pa.Table:
    absent = pa.nulls(len(table))
    columns = [table[name] if name in table.column_names else absent for name in _LABELS_READ]
    labels = pa.table(columns, _LABELS_READ).cast(pa.schema(map(LABELS.field, _LABELS_READ)))
    if nameless := labels["identity"].null_count:
        raise InputError(f"{file}: {nameless} rows have no identity.")
    for name in ("yaw_deg", "pitch_deg"):
        if (np.abs(degrees_of(labels, name)) > 180).any():
            raise InputError(f"{file}: {name} must lie between -180 and 180.")
    return labels


def _matrix(table: pa.Table, name: str, file: Location) -> NDArray[np.float32]:
    column = table[name].cast(pa.large_list(pa.float32())).combine_chunks()
    lengths = np.diff(np.from_dlpack(column.offsets))
    if column.null_count or lengths.min() < max(lengths.max(), 1):
        raise InputError(f"{file}: every row's {name} must be a list of the same length.")
    values = column.flatten()
    if values.null_count or not np.isfinite(matrix := np.from_dlpack(values)).all():
        raise InputError(f"{file}: {name} holds values that are not finite numbers.")
    return np.asarray(matrix, np.float32).reshape(len(column), -1)


def refuse_to_overwrite(file: Location, table: Location) -> None:
    """New embeddings may replace earlier ones, and nothing else."""
    if file == table / file.name:
        raise InputError(f"{file} would become part of the face table. Write it elsewhere.")
    if not file.exists():
        return
    with suppress(pa.ArrowException, OSError):
        if _FORMAT_KEY in (pq.read_schema(file.open()).metadata or {}):
            return
    raise InputError(f"{file} exists and is not a file of embeddings. Choose another name.")
