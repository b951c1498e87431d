"""The version that each of posetune's Parquet files carries."""

import pyarrow as pa

from poseface.errors import InputError
from poseface.location import Location


def check_format(schema: pa.Schema, key: bytes, newest: int, file: Location) -> None:
    """A file that other software wrote has no version."""
    version = (schema.metadata or {}).get(key, b"1").decode(errors="replace")
    if version not in map(str, range(1, newest + 1)):
        raise InputError(
            f"{file} has format {version}, from a newer posetune or another program. This one "
            f"reads up to format {newest}. Upgrade to read it."
        )
