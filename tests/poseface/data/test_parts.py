"""Tables that a copy has left incomplete, doubled or mixed, and files of other versions."""

import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from poseface.data.embeddings import read_embeddings
from poseface.data.face import Face
from poseface.data.pair_lists import PAIRS_FILE, Pair, encode_pairs, read_pairs
from poseface.data.table import FaceTable
from poseface.data.writing import TableWriter, to_row
from poseface.errors import InputError
from support.photos import picture

FIRST, MIDDLE, LAST, NEXT = (f"part-{number:05}.parquet" for number in range(4))


@pytest.fixture(autouse=True)
def tables(folder, monkeypatch):
    """`a` and `b`, which differ only in pixels. Tests work within `a`."""
    for seed, name in enumerate("ab"):
        writer = TableWriter(folder / name)
        for part in range(3):
            writer.add([to_row(Face(f"p{part}", picture(3 * seed + part, 8)))])
        writer.finish({PAIRS_FILE: encode_pairs([Pair("L", 0, "x", "y", True)])})
    monkeypatch.chdir(folder.path + "/a")


def as_first_released():
    Path("_parts.json").unlink()
    for name in (FIRST, MIDDLE, LAST):
        metadata = {"posetune.face_table": "1", "posetune.note": "null"}
        pq.write_table(pq.read_table(name).replace_schema_metadata(metadata), name)


@pytest.mark.parametrize("name", [FIRST, MIDDLE, LAST, PAIRS_FILE, "_parts.json"])
def test_a_missing_file_is_named(folder, name):
    Path(name).unlink()
    with pytest.raises(InputError, match=f"{name} is missing"):
        FaceTable(folder / "a")


@pytest.mark.parametrize(
    ("source", "name"),
    [(LAST, NEXT), (FIRST, "copy.parquet"), (FIRST, MIDDLE), (f"../b/{MIDDLE}", MIDDLE)],
)
def test_a_doubled_or_foreign_part_is_named(folder, source, name):
    shutil.copy(source, name)
    with pytest.raises(InputError, match=name):
        FaceTable(folder / "a")


def test_a_damaged_list_is_refused(folder):
    Path("_parts.json").write_text("[")
    with pytest.raises(InputError, match="is damaged"):
        FaceTable(folder / "a")


def test_rows_that_other_software_wrote_again_need_no_list(folder):
    (folder / "c/README").write_bytes(b"")
    for rows in (pq.read_table("."), pq.ParquetFile(FIRST).read()):
        pq.write_table(rows, f"../c/{FIRST}")
        assert len(FaceTable(folder / "c").labels) == len(rows)


def test_a_table_of_the_first_release_opens_unless_it_has_a_copy_or_a_gap(folder):
    digest = FaceTable(folder / "a").digest
    as_first_released()
    assert FaceTable(folder / "a").digest == digest
    shutil.copy(MIDDLE, NEXT)
    with pytest.raises(InputError, match="copies of one part"):
        FaceTable(folder / "a")
    Path(MIDDLE).unlink()
    with pytest.raises(InputError, match=f"{MIDDLE} is missing"):
        FaceTable(folder / "a")


@pytest.mark.parametrize("version", ["2", "2.0", "0", "x"])
def test_every_kind_of_file_refuses_an_unknown_version(folder, version):
    metadata = dict.fromkeys(["posetune.face_table", "posetune.embeddings"], version)
    pq.write_table(pa.table({"identity": ["a"]}, metadata=metadata), PAIRS_FILE)
    file = folder / "a" / PAIRS_FILE
    for read in (FaceTable, lambda f: read_pairs(f.parent), lambda f: read_embeddings(f, False)):
        with pytest.raises(InputError, match=f"has format {version},"):
            read(file)
