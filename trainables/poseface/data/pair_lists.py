"""A table's verification protocols: pairs of its faces, named by their `source`."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from poseface.data.columns import FORMAT, FORMAT_KEY
from poseface.data.formats import check_format
from poseface.data.writing import to_parquet
from poseface.errors import InputError
from poseface.location import Location

PAIRS_FILE = "_pairs.parquet"


class Pair(NamedTuple):
    protocol: str
    fold: int
    first: str
    second: str
    same: bool


def encode_pairs(pairs: Sequence[Pair]) -> pa.Buffer:
    rows = [pair._asdict() for pair in pairs]
    return to_parquet(pa.Table.from_pylist(rows, metadata={FORMAT_KEY: str(FORMAT)}))


def read_pairs(table: Location) -> list[Pair]:
    if table.is_file() or not (file := table / PAIRS_FILE).exists():
        return []
    try:
        stored = pq.ParquetFile(file.open())
        check_format(stored.schema_arrow, FORMAT_KEY, FORMAT, file)
        return [Pair(**row) for row in stored.read().to_pylist()]
    except (pa.ArrowException, TypeError) as error:
        raise InputError(f"{file} cannot be read as a list of pairs: {error}") from error
