"""Every file under a source is imported, read for its labels, or listed: each once."""

import os
from pathlib import Path

import pytest

import posetune
from poseface.data.writing import read_left_out
from poseface.errors import InputError
from support.photos import (
    cfp_tree,
    encoded,
    imported,
    lfw_tree,
    picture,
    plant,
    record,
    write_records,
)

LITTER = ("/.DS_Store", "/Thumbs.db")


def left_out(table):
    lines = [line.split(": ", 1) for line in read_left_out(table)]
    assert len(dict(lines)) == len(lines)
    return {path: why for path, why in lines if not path.endswith(LITTER) and "/._" not in path}


def link(root, links):
    for path, target in links.items():
        Path(root.path, path).parent.mkdir(parents=True, exist_ok=True)
        Path(root.path, path).symlink_to(target)


def planted(path, *side_files):
    def make(root):
        for name in side_files:
            (root / name).write_bytes(b"9 9 9 9")
        plant(root, [path])

    return make


@pytest.mark.parametrize(
    ("format", "make"),
    [
        ("casia", planted("0000045/001.jpg")),
        ("cfp", cfp_tree),
        ("folders", planted("al/1.jpg")),
        ("insightface", lambda root: write_records(root, {0: record(0, encoded(picture(0)))})),
        ("lfw", lfw_tree),
        ("london", planted("neutral_front/001_03.jpg")),
        ("m2fpa", planted("0001/White/Happy/above2-1.jpg")),
        ("multipie", planted("001/01/05_1/001_01_01_051_07.png")),
        ("pointing04", planted("Person01/person01100+0+0.jpg", "Person01/person01100+0+0.txt")),
    ],
)
def test_what_is_not_read_is_listed_and_nothing_else(folder, format, make):
    make(root := folder / "in")
    system = ("$RECYCLE.BIN", "System Volume Information", "lost+found", "#recycle", ".git")
    strays = ["stray.png", "notes/read me.txt", *(f"{name}/0000001/1.png" for name in system)]
    rows = imported(format, root, folder / "clean")
    for path in strays:
        (root / path).write_bytes(encoded(picture(0, 32)))
    assert imported(format, root, folder / "out").keys() == rows.keys()
    assert sorted(left_out(folder / "out")) == sorted(strays)


def test_links_are_followed_and_each_photo_is_taken_once(folder):
    plant(folder / "store", ["bo/1.png", "2.png"])
    root = plant(folder / "in", ["al/1.png"])
    detours = {"al/0.png": "1.png", "al/up": "../..", "latest": "al", "self": ".", "al/x": "x"}
    detours |= {"al/gone.png": "nowhere.png", "bo2/3.png": "../al/gone.png"}
    link(root, detours | {"bo": "../store/bo", "al/2.png": "../../store/2.png"})
    assert list(imported("folders", root, folder / "out")) == ["al/1.png", "al/2.png", "bo/1.png"]
    listed = left_out(folder / "out")
    assert listed.keys() == detours.keys()
    assert listed["al/0.png"] == "it is the same file as al/1.png"


def test_a_photo_linked_under_two_people_reaches_the_audit(folder):
    plant(folder / "store", ["x/0.png", "cy/1.png"])
    root = plant(folder / "in", ["al/1.png"], side=40)
    (folder / "store/cy/1.png").write_bytes(encoded(picture(5)))
    link(root, {"bo/1.png": "../al/1.png", "cy": "../store/cy", "di": "../store/cy"})
    imported("folders", root, folder / "out")
    found = posetune.audit(f"{folder}/out")["leaks"]
    pairs = [(leak["held_out"]["identity"], leak["offender"]["identity"]) for leak in found]
    assert pairs == [("al", "bo"), ("cy", "di")]


@pytest.mark.parametrize("path", ["test/bo/2.png", "test/cy", "val"])
def test_a_dangling_link_in_a_held_out_split_is_an_error(folder, path):
    link(root := plant(folder / "in", ["train/al/1.png", "test/bo/1.png"]), {path: "nowhere"})
    with pytest.raises(InputError, match=f"split needs {path}, but it is a link that leads"):
        imported("folders", root, folder / "out")


def test_a_name_that_is_not_utf_8_is_listed(folder):
    root = plant(folder / "in", ["al/1.png"])
    for name in (b"al/\xe9.txt", b"al/\xe9.png", b"Jos\xe9/1.png", b"al/two\nlines"):
        (root / os.fsdecode(name)).write_bytes(encoded(picture(1)))
    assert list(imported("folders", root, folder / "out")) == ["al/1.png"]
    listed = left_out(folder / "out")
    assert listed.keys() == {r"al/\xe9.txt", r"al/\xe9.png", r"Jos\xe9/1.png", r"al/two\nlines"}
    assert listed[r"Jos\xe9/1.png"] == "its name is not UTF-8 text"


def tree(folder, folders):
    return plant(folder / "in", [f"{path}/1.png" for path in folders.split()])


@pytest.mark.parametrize(
    "folders",
    [
        "Ann Dev Val Test",
        "Dev Val",
        "Dev/day1 Val/day1",
        "Ann/day1 Test/day1 Test/day2",
        "Ann/party Bo/office Val/beach",
        "Ann/day1 Ann/day2 Ann/day3 Bo/day1 Bo/day2 Bo/day3",
        "a/x a/y b/x b/y c/x c/y",
        "s1 s2",
    ],
)
def test_top_folders_that_are_people(folder, folders):
    rows = imported("folders", tree(folder, folders), folder / "out").values()
    people = {path.partition("/")[0] for path in folders.split()}
    assert {(row["identity"], row["split"]) for row in rows} == {(name, None) for name in people}


def test_a_person_within_a_split_may_have_a_splits_name(folder):
    rows = imported("folders", tree(folder, "train/Val train/Ann test/Dev"), folder / "out")
    found = {row["identity"]: row["split"] for row in rows.values()}
    assert found == {"Val": "train", "Ann": "train", "Dev": "test"}


@pytest.mark.parametrize(
    ("folders", "named"),
    [
        ("gallery/al probe/bo", "gallery"),
        ("gallery probe", "gallery"),
        ("train/al test/Gallery/bo test/Other/bo", "Gallery"),
        ("session1/al session2/bo", "session1"),
        ("x/al x/bo y/al y/bo", "folder x"),
        ("x/train/al y/test/bo", "folder x"),
        ("set set/al set/bo", "one folder, set"),
        ("train/al test/bo extra/cy", "train, which may be a split"),
        ("al test/bo", "test, which may be a split"),
        ("Dev/x Val/y", "splits, or people"),
    ],
)
def test_a_level_that_may_not_be_people_is_refused(folder, folders, named):
    with pytest.raises(InputError, match=named):
        imported("folders", tree(folder, folders), folder / "out")
