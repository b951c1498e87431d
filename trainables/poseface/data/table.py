"""The face table: a folder of Parquet files, one row a face."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from poseface.data.face import Face
from poseface.data.images import encode
from poseface.errors import InputError
from poseface.location import Location

FORMAT = 1
LABELS = pa.schema(
    {
        "identity": pa.string(),
        "yaw_deg": pa.float32(),
        "pitch_deg": pa.float32(),
        "roll_deg": pa.float32(),
        "translation": pa.list_(pa.float32()),
        "scale": pa.float32(),
        "landmarks": pa.list_(pa.float32()),
        "capture": pa.string(),
        "expression": pa.string(),
        "source": pa.string(),
        "alignment": pa.string(),
        "synthetic": pa.bool_(),
    }
)
LIST_LENGTHS = {"translation": 3, "landmarks": 136}
_REQUIRED = ("identity", "image", "yaw_deg", "pitch_deg")
_FORMAT_KEY = b"posetune.face_table"
_UNFINISHED = "_unfinished"
_ROWS_PER_FILE = 4096
_ROWS_PER_GROUP = 256


def write_table(faces: Iterable[Face], folder: Location) -> None:
    """Write a new table. Until the last face is written, readers refuse it."""
    marker = folder / _UNFINISHED
    if marker.exists():
        for part in folder.children(".parquet"):
            part.delete()
    elif folder.is_file() or folder.children():
        raise InputError(f"{folder} already exists. Choose a new folder, or delete it first.")
    schema = LABELS.append(pa.field("image", pa.binary())).with_metadata({_FORMAT_KEY: str(FORMAT)})
    rows = map(_row, faces)
    for number, chunk in enumerate(iter(lambda: list(islice(rows, _ROWS_PER_FILE)), [])):
        marker.write_bytes(b"")
        write_parquet(pa.Table.from_pylist(chunk, schema), folder / f"part-{number:05}.parquet")
    marker.delete()


def write_parquet(table: pa.Table, file: Location) -> None:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, row_group_size=_ROWS_PER_GROUP)
    file.write_bytes(sink.getvalue())


def is_synthetic(labels: pa.Table) -> bool:
    """Whether any of these faces was rendered."""
    return bool(pc.any(labels["synthetic"]).as_py())


def _row(face: Face) -> dict[str, object]:
    landmarks = None if face.landmarks is None else face.landmarks.ravel().tolist()
    return vars(face) | {"image": encode(face.image), "landmarks": landmarks}


class FaceTable:
    """A checked table. Labels are held in memory; images are streamed."""

    def __init__(self, folder: Location) -> None:
        if not folder.exists():
            raise InputError(
                f"The face table {folder} does not exist. `posetune import` makes one."
            )
        self.folder = folder
        self._parts = [folder] if folder.is_file() else self._finished_parts()
        self.labels: pa.Table = pa.concat_tables(map(_read_labels, self._parts))
        """Every column of `LABELS`, null where the table lacks it."""
        if not self.labels:
            raise InputError(f"The face table {folder} has no rows.")

    def _finished_parts(self) -> list[Location]:
        if (self.folder / _UNFINISHED).exists():
            raise InputError(f"The import of {self.folder} did not finish. Run it again.")
        if parts := self.folder.children(".parquet"):
            return parts
        raise InputError(
            f"{self.folder} is not a face table: it holds no Parquet files. "
            "`posetune import` makes one from photos."
        )

    def images(self) -> Iterator[bytes]:
        """Each row's encoded image."""
        for part in self._parts:
            for batch in pq.ParquetFile(part.open()).iter_batches(
                _ROWS_PER_GROUP, columns=["image"]
            ):
                yield from (image or b"" for image in batch["image"].to_pylist())

    @cached_property
    def photo_hashes(self) -> list[bytes]:
        return [hashlib.sha256(image).digest() for image in self.images()]

    @cached_property
    def digest(self) -> str:
        """A hash of the rows: the same wherever the table lies and however it is cut into files."""
        digest = hashlib.sha256(b"".join(self.photo_hashes))
        for start in range(0, len(self.labels), _ROWS_PER_FILE):
            digest.update(json.dumps(self.labels.slice(start, _ROWS_PER_FILE).to_pydict()).encode())
        return digest.hexdigest()


def _read_labels(part: Location) -> pa.Table:
    try:
        file = pq.ParquetFile(part.open())
        _check_schema(file.schema_arrow, part)
        found = file.read([name for name in LABELS.names if name in file.schema_arrow.names])
        labels = pa.table(
            [
                found[f.name] if f.name in found.column_names else pa.nulls(len(found))
                for f in LABELS
            ],
            schema=LABELS,
        )
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{part} cannot be read as part of a face table: {error}") from error
    _check_values(labels, part)
    return labels


def _check_schema(schema: pa.Schema, part: Location) -> None:
    if (version := int((schema.metadata or {}).get(_FORMAT_KEY, FORMAT))) > FORMAT:
        raise InputError(f"{part} has format {version}, from a newer posetune. Upgrade to read it.")
    if missing := [name for name in _REQUIRED if name not in schema.names]:
        raise InputError(f"{part} is not part of a face table: it lacks {', '.join(missing)}.")
    if (kind := schema.field("image").type) not in (pa.binary(), pa.large_binary()):
        raise InputError(f"{part}: the image column must hold image files as bytes, not {kind}.")


def _check_values(labels: pa.Table, part: Location) -> None:
    if nameless := labels["identity"].null_count:
        raise InputError(f"{part}: {nameless} rows have no identity.")
    for name in ("yaw_deg", "pitch_deg", "roll_deg"):
        angles = labels[name].to_numpy()
        if len(beyond := angles[np.abs(angles) > 180]):
            raise InputError(f"{part}: {name} must lie between -180 and 180, not {beyond[0]:g}.")
    for name, length in LIST_LENGTHS.items():
        if pc.any(pc.not_equal(pc.list_value_length(labels[name]), length)).as_py():
            raise InputError(f"{part}: each row's {name} must be {length} numbers, or null.")
