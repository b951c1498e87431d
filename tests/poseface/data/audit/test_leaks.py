import pickle

import numpy as np
import pytest

import posetune
from poseface.data.audit.copies import CopyFinder
from poseface.data.face import Face
from poseface.data.fingerprints import SIDE, TOLERANCE, distances
from poseface.data.images import decode
from poseface.data.table import FaceTable
from poseface.data.writing import write_table
from support.photos import encoded, imported, picture


def as_jpeg(image, quality=40):
    return decode(encoded(image, "JPEG", quality=quality), "")


def leaks(folder, faces, other=None, **options):
    tables = {"faces": faces, "other": other} if other else {"faces": faces}
    for name, rows in tables.items():
        (folder / name).delete()
        write_table(rows, folder / name)
    found = posetune.audit(*(str(folder / name) for name in tables), **options)["leaks"]
    return [(e["kind"], e["held_out"]["identity"], e["offender"]["identity"]) for e in found]


def test_each_kind_of_leak_between_two_tables_is_named(folder):
    faces = [Face(name, picture(n)) for n, name in enumerate(["Jo_Doe", "b", "c", "d", "e"])]
    other = [
        Face("jo doe", picture(10)),
        Face("w", picture(1)),
        Face("x", as_jpeg(picture(2, side=80))),
        Face("y", as_jpeg(picture(3)[:, ::-1])),
        Face("z", picture(11)),
    ]
    assert leaks(folder, faces, other) == [
        ("identity", "Jo_Doe", "jo doe"),
        ("photo", "b", "w"),
        ("re-encoded copy", "c", "x"),
        ("mirrored copy", "d", "y"),
    ]
    assert len(leaks(folder, faces, other, namesakes="different")) == 3


def test_two_published_sets_may_number_their_people_alike(folder):
    london, pie = ([Face("001", picture(n), dataset=name)] for n, name in enumerate("ab"))
    assert leaks(folder, london, pie) == []
    assert leaks(folder, london, [Face("001", picture(2), dataset="a")]) != []


def test_within_a_table_only_a_line_that_a_study_could_draw_counts(folder):
    assert leaks(folder, [Face("a", picture(0)), Face("a", picture(0))]) == []
    assert leaks(folder, [Face("a", picture(0)), Face("b", picture(0))]) == [("photo", "a", "b")]
    marked = [Face(name, picture(0), split="train") for name in "ab"]
    marked += [Face("c", picture(1), split="train"), Face("c", picture(2), split="test")]
    assert leaks(folder, marked) == [("identity", "c", "c")]


def test_the_search_finds_all_that_comparing_every_pair_does(folder):
    originals = [picture(seed, side=48) for seed in range(400)]
    copies = [as_jpeg(image[:, :: (-1) ** n], 30) for n, image in enumerate(originals[:200])]
    write_table((Face("a", image) for image in originals + copies), folder)
    table = FaceTable(folder)
    prints = np.frombuffer(b"".join(table.column("fingerprint")), np.uint8).reshape(-1, SIDE, SIDE)
    plain = {
        (row, other)
        for other in range(400, 600)
        for row in np.flatnonzero(distances(prints[:400], prints[[other]]).min(0) <= TOLERANCE)
    }
    found = CopyFinder([table]).across(np.repeat([0, 1], [400, 200]))
    assert len(plain) > 100
    assert {(copy.row, copy.other) for copy in found} == plain


@pytest.mark.parametrize("mirrored", [False, True])
def test_real_copies_are_found_and_a_studios_other_people_are_not(assets, folder, mirrored):
    for number, file in enumerate(sorted((assets / "data/london/neutral_front").glob("*.jpg"))):
        (folder / f"photos/a{number}/1.jpg").write_bytes(file.read_bytes())
        if number % 4 == 0:
            copy = decode(file.read_bytes(), "")[:, :: -1 if mirrored else 1]
            (folder / f"copies/b{number}/1.jpg").write_bytes(encoded(copy, "JPEG", quality=30))
    for name in ("photos", "copies"):
        imported(
            "folders",
            folder / name,
            folder / f"{name}-table",
            detector=assets / "models/yunet.onnx",
        )
    found = posetune.audit(f"{folder}/photos-table", f"{folder}/copies-table")["leaks"]
    assert {leak["kind"] for leak in found} == {"mirrored copy" if mirrored else "re-encoded copy"}
    assert sorted((e["held_out"]["identity"], e["offender"]["identity"]) for e in found) == sorted(
        (f"a{number}", f"b{number}") for number in range(0, 78, 4)
    )


@pytest.mark.parametrize("splits", [(None, None), ("test", "train"), ("test", "test")])
@pytest.mark.parametrize("twin", ["zoë_doe", "Zoë-Doe", " Zoë  Doe ", "Zoe\u0308 Doe"])
def test_two_spellings_in_one_table_are_one_person(folder, twin, splits):
    faces = [Face("Zoë Doe", picture(n), split=splits[0]) for n in (0, 1)]
    faces += [Face(twin, picture(2), split=splits[1]), Face("Zoe Doe", picture(3))]
    assert leaks(folder, faces) == [("identity", "Zoë Doe", twin)]


def test_a_pack_leaks_only_the_photos_that_it_shares_with_another_table(folder):
    files = [encoded(picture(seed)) for seed in (0, 1, 0, 2)]
    (folder / "lfw.bin").write_bytes(pickle.dumps((files, [True, False])))
    imported("insightface", folder / "lfw.bin", pack := folder / "pack")
    assert posetune.audit(str(pack))["leaks"] == []
    write_table([Face("0", picture(9)), Face("x", picture(2))], other := folder / "other")
    for tables in ((pack, other), (other, pack)):
        (leak,) = posetune.audit(*map(str, tables))["leaks"]
        assert {leak["held_out"]["identity"], leak["offender"]["identity"]} == {"3", "x"}
