"""The face table's format: a folder of Parquet files, one row a face.

Files whose names start with an underscore hold no faces.
"""

import pyarrow as pa

FORMAT = 1
FORMAT_KEY = b"posetune.face_table"
NOTE_KEY = b"posetune.note"
STAMP_KEY = b"posetune.part"
"""A hash of the rows that a part was written with."""
LISTED_KEY = b"posetune.listed"
"""In the footer alone, where it marks a file that posetune itself wrote into a listed table."""
UNFINISHED = "_unfinished"
PARTS_FILE = "_parts.json"
"""Each part's stamp, and the names of the other Parquet files that the table needs."""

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
        "light": pa.string(),
        "split": pa.string(),
        "dataset": pa.string(),
        "source": pa.string(),
        "alignment": pa.string(),
        "detector_missed": pa.bool_(),
        "synthetic": pa.bool_(),
        "five_points": pa.list_(pa.float32()),
        "pose_estimated": pa.bool_(),
        "shape_model": pa.string(),
        "role": pa.string(),
    }
)
"""What a reader holds in memory. `Face` says what each means."""
BULK = pa.schema(
    {
        "shape_parameters": pa.list_(pa.float32()),
        "expression_parameters": pa.list_(pa.float32()),
        "fingerprint": pa.binary(),
        "photo_fingerprint": pa.binary(),
        "image": pa.binary(),
    }
)
"""What is read only when it is needed."""
REQUIRED = ("identity", "image", "yaw_deg", "pitch_deg")
LIST_LENGTHS = {"translation": 3, "landmarks": 136, "five_points": 10}
