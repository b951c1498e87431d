"""Embeddings as an Arrow column, and the file that `posetune embed` writes."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from poseface.data.writing import write_parquet
from poseface.errors import InputError
from poseface.location import Location

FORMAT = 1
_FORMAT_KEY = b"posetune.embeddings"


def to_column(matrix: NDArray[np.float32]) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])


def to_matrix(column: pa.Array) -> NDArray[np.float32]:
    return np.asarray(column.flatten()).reshape(len(column), -1)


def write_embeddings(labels: pa.Table, embeddings: NDArray[np.float32], file: Location) -> None:
    table = labels.append_column("embedding", to_column(embeddings).cast(pa.list_(pa.float32())))
    write_parquet(table.replace_schema_metadata({_FORMAT_KEY: str(FORMAT)}), file)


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
