"""Small data sets on disk, and their import."""

import io
import struct

import cv2
import numpy as np
import PIL.Image

import posetune
from poseface.data.images import decode
from poseface.data.table import FaceTable
from poseface.location import Location

MAGIC = struct.pack("<I", 0xCED7230A)


def picture(seed, side=112):
    """Smooth, as a photo is, and unlike that of any other seed."""
    coarse = np.random.default_rng(seed).integers(256, size=(7, 7, 3), dtype=np.uint8)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)


def encoded(image, format="PNG", **options):
    image = PIL.Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def plant(root, paths, side=32):
    """A different photo at each path, among what file managers leave behind."""
    for seed, path in enumerate(paths):
        (root / path).write_bytes(encoded(picture(seed, side)))
    for litter in (".DS_Store", "Thumbs.db", f"._{(root / path).name}"):
        ((root / path).parent / litter).write_bytes(b"litter")
    return root


def imported(format, source, out, **options):
    """The table's rows by source, each with its pixels as `image`."""
    posetune.import_faces(format, str(source), str(out), **options)
    table = FaceTable(Location.of(out))
    return {
        row["source"]: row | {"image": decode(file, "")}
        for row, file in zip(table.labels.to_pylist(), table.images(), strict=True)
    }


def fields(row, names):
    return tuple(row[name] for name in names.split())


def record(label, image=b""):
    """One RecordIO record. As in MXNet, it is cut wherever an aligned word equals the mark."""
    labels = label if isinstance(label, tuple) else ()
    header = struct.pack(f"<IfQQ{len(labels)}f", len(labels), 0 if labels else label, 0, 0, *labels)
    data, parts, start = header + image, [], 0
    for at in range(0, len(data), 4):
        if data[at : at + 4] == MAGIC:
            parts, start = [*parts, data[start:at]], at + 4
    parts.append(data[start:])
    kinds = [0] if len(parts) == 1 else [1, *[2] * (len(parts) - 2), 3]
    return b"".join(
        MAGIC + struct.pack("<I", kind << 29 | len(part)) + part + bytes(-len(part) % 4)
        for kind, part in zip(kinds, parts, strict=True)
    )


def write_records(folder, records):
    """`train.rec` and `train.idx`, from records by key."""
    starts = np.cumsum([0, *map(len, records.values())])
    index = "".join(f"{key}\t{start}\n" for key, start in zip(records, starts, strict=False))
    (folder / "train.rec").write_bytes(b"".join(records.values()))
    (folder / "train.idx").write_bytes(index.encode())
    return folder


LFW_PAIRS = (
    "2\t2\nAl_A\t1\t2\nBo_B\t1\t2\nAl_A\t1\tBo_B\t2\nAl_A\t2\tBo_B\t1\n"
    "Cy_C\t1\t2\nDi_D\t2\t1\nCy_C\t1\tDi_D\t1\nDi_D\t2\tCy_C\t2\n"
)


def lfw_tree(root):
    names = ("Al_A", "Bo_B", "Cy_C", "Di_D")
    plant(root / "lfw", [f"{name}/{name}_{n:04}.jpg" for name in names for n in (1, 2)])
    (root / "pairs.txt").write_bytes(LFW_PAIRS.encode())
    return root / "lfw"


def cfp_tree(root):
    """Four people in two folds. The lists run backwards, against the order of the files."""
    people = ("004", "003", "002", "001")
    views = {"F": ("frontal/01", "frontal/02"), "P": ("profile/01",)}
    paths = {
        letter: [f"Data/Images/{person}/{view}.jpg" for person in people for view in own]
        for letter, own in views.items()
    }
    plant(root, paths["F"] + paths["P"])
    for letter, own in paths.items():
        lines = "".join(f"{n} ../{path}\r\n" for n, path in enumerate(own, start=1))
        (root / f"Protocol/Pair_list_{letter}.txt").write_bytes(lines.encode())
    for person, step in zip(people, (1, -1, 1, -1), strict=True):
        points = "".join(f"{50 + step * n},{n}.5\n" for n in range(30))
        (root / f"Data/Fiducials/{person}/profile/01.txt").write_bytes(points.encode())
    pairs = {
        "FF/01": ("1,2", "1,3"),
        "FF/02": ("5,6", "6,8"),
        "FP/01": ("2,1", "2,2"),
        "FP/02": ("7,4", "7,3"),
    }
    for fold, (same, different) in pairs.items():
        (root / f"Protocol/Split/{fold}/same.txt").write_bytes(f"{same}\n".encode())
        (root / f"Protocol/Split/{fold}/diff.txt").write_bytes(f"{different}\n".encode())
    return root
