"""Cut and altered files get a clear refusal, or the right result.

None of these formats has a checksum. So a changed byte can change the one label, image or pair
that it belongs to, and be right in doing so. It must never change another, nor how many there are.
"""

import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from poseface.data.importers import find_dataset
from poseface.data.importers.dataset import Options
from poseface.errors import InputError
from poseface.location import Location
from support.photos import MAGIC, cfp_tree, lfw_tree, record, write_records

FILES = [b"image-%d" % number + b"." * number for number in range(8)]


def records(root):
    faces = {key: record(key // 2, file) for key, file in enumerate(FILES, start=1)}
    faces[3] = record(1, b"cut " + MAGIC + b"here")
    return write_records(root, {0: record((9, 10))} | faces | {9: record((1, 9))})


def pack(root):
    (root / "lfw.bin").write_bytes(pickle.dumps((FILES, [True, False] * 2), 4))
    return root


def contents(format, source):
    found = find_dataset(format, source, Options())
    loaded = map(found.load, found.photos) if format == "insightface" else ()
    named = not found.pairs
    return [*found.pairs, *((photo.identity if named else None, file) for photo, file in loaded)]


@pytest.fixture(
    scope="module",
    params=[
        ("insightface", records, "train.rec"),
        ("insightface", records, "train.idx"),
        ("insightface", pack, "lfw.bin"),
        ("lfw", lfw_tree, "pairs.txt"),
        ("cfp", cfp_tree, "Protocol/Split/FP/02/diff.txt"),
        ("cfp", cfp_tree, "Protocol/Pair_list_P.txt"),
    ],
    ids=lambda case: case[2],
)
def case(request, tmp_path_factory):
    """The file's bytes, what they give, and a way to read others in their place."""
    format, make, name = request.param
    source = make(root := Location.of(tmp_path_factory.mktemp("damage")))

    def read(data):
        (root / name).write_bytes(data)
        try:
            return contents(format, source)
        except InputError as error:
            refusal = str(error)
        assert str(root) in refusal
        return None

    return (root / name).read_bytes(), contents(format, source), read


def test_every_cut_is_refused_or_loses_nothing(case):
    data, whole, read = case
    for length in range(len(data)):
        assert read(data[:length]) in (None, whole), length


@settings(max_examples=300)
@given(draw=st.data())
def test_an_altered_byte_changes_at_most_what_it_belongs_to(case, draw):
    data, whole, read = case
    at, dropped = draw.draw(st.integers(0, len(data) - 1)), draw.draw(st.integers(0, 1))
    put = draw.draw(st.binary(max_size=1) | st.sampled_from([b"0", b"1", b"2", b"\n", b"\t"]))
    if (found := read(data[:at] + put + data[at + dropped :])) is not None:
        assert sum(a != b for a, b in zip(found, whole, strict=True)) <= 1
