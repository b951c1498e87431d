"""Each published form of a pair list, written from one known set of pairs."""

import pytest

from poseface.data.importers import find_dataset
from poseface.data.importers.dataset import Options
from poseface.data.pair_lists import read_pairs
from poseface.errors import InputError
from support.photos import imported, plant

PEOPLE = [f"Jo_{letter}._Doe" for letter in "ABCDEFGHIJKLMNOPQRST"]
SAME = [((name, 1), (name, 2)) for name in PEOPLE]
DIFFERENT = [((name, 2), (PEOPLE[n ^ 1], 1)) for n, name in enumerate(PEOPLE)]
LAYOUTS = {
    "lfw": "{0}/{0}_{1:04}.jpg",
    "cplfw": "{0}_{1}.jpg",
    "calfw": "{0}_{1:04}.jpg",
    "folders": "{0}/{1}.jpg",
}


def numbered(pairs, gap, end=""):
    return "".join(
        gap.join(map(str, [*a, b[1]])) + f"{end}\n"
        if a[0] == b[0]
        else gap.join(map(str, [*a, *b])) + "\n"
        for a, b in pairs
    )


def flagged(format, flag):
    return "".join(
        f"{LAYOUTS[format].format(*photo)} {flag(n) if n < 20 else 0}\r\n"
        for n, pair in enumerate(SAME + DIFFERENT)
        for photo in pair
    )


def named(format, gap, flags="10"):
    return "".join(
        gap.join([*(LAYOUTS[format].format(*photo) for photo in pair), flags[n >= 20]]) + "\n"
        for n, pair in enumerate(SAME + DIFFERENT)
    )


BY_FOLD = [pair for n in range(0, 20, 2) for kind in (SAME, DIFFERENT) for pair in kind[n : n + 2]]
PAIRS_CSV = "name,imagenum1,imagenum2,\n" + numbered(BY_FOLD, ",", ",")
CPLFW = flagged("cplfw", lambda n: 1)
HALVES = {
    "mismatchpairsDevTest.csv": "name,imagenum1,name,imagenum2\n" + numbered(DIFFERENT, ","),
    "matchpairsDevTest.csv": "name,imagenum1,imagenum2\n" + numbered(SAME, ","),
}


def tree(folder, format, lists):
    for name, text in lists.items():
        (folder / name).write_bytes(text.encode())
    paths = [LAYOUTS[format].format(name, n) for name in PEOPLE for n in (1, 2)]
    return plant(folder / "photos", paths, side=8)


def read(folder, format, lists):
    options = Options(pairs=str(folder / next(iter(lists))))
    return find_dataset(format, tree(folder, format, lists), options).pairs


def expected(format, protocol):
    return {
        (protocol, n // 2, *(LAYOUTS[format].format(*photo) for photo in pair), kind is SAME)
        for kind in (SAME, DIFFERENT)
        for n, pair in enumerate(kind)
    }


@pytest.mark.parametrize(
    ("format", "protocol", "lists"),
    [
        ("lfw", "LFW", {"pairs.txt": "10\t2\n" + numbered(BY_FOLD, "\t")}),
        ("lfw", "LFW", {"pairs.csv": "\ufeff" + PAIRS_CSV}),
        ("lfw", "pairsDevTest", {"pairsDevTest.txt": "20\n" + numbered(SAME + DIFFERENT, "\t")}),
        ("lfw", "pairsDevTest", HALVES),
        ("cplfw", "CPLFW", {"pairs_CPLFW.txt": CPLFW}),
        ("cplfw", "CPLFW", {"copy.csv": "image,flag\n" + CPLFW.replace(" ", ",")}),
        ("cplfw", "copy", {"copy.csv": "photo_1,photo_2,label\n" + named("cplfw", ",")}),
        ("calfw", "CALFW", {"pairs_CALFW.txt": flagged("calfw", lambda n: n // 2 + 1)}),
        ("folders", "own", {"own.txt": named("folders", " ", ["True", "False"])}),
        ("folders", "own", {"own.csv": named("folders", ";").replace(".jpg", ".png")}),
    ],
)
def test_every_form_gives_the_same_pairs_with_both_kinds_in_each_fold(
    folder, format, protocol, lists
):
    pairs = read(folder, format, lists)
    assert len(pairs) == 40
    assert set(pairs) == expected(format, protocol)


def test_calfws_flags_are_its_folds(folder):
    pairs = read(folder, "calfw", {"list.txt": flagged("calfw", lambda n: n % 4 + 1)})
    assert [pair.fold for pair in pairs] == [0, 1, 2, 3] * 5 + [n // 5 for n in range(20)]


def test_cplfw_finds_its_list_and_names_its_people(folder):
    rows = imported("cplfw", tree(folder, "cplfw", {"pairs_CPLFW.txt": CPLFW}), folder / "out")
    assert sorted(row["identity"] for row in rows.values()) == sorted(PEOPLE * 2)
    assert set(read_pairs(folder / "out")) == expected("cplfw", "CPLFW")
    plant(folder / "photos/aligned images", ["Jo_A._Doe_1.jpg"])
    with pytest.raises(InputError, match="holds CPLFW twice"):
        imported("cplfw", folder / "photos", folder / "other")


def test_a_manifest_takes_a_list(folder):
    rows = "".join(f"{name}/{n}.jpg,{name}\n" for name in PEOPLE for n in (1, 2))
    lists = {"own.txt": named("folders", " "), "photos/all.csv": f"path,identity\n{rows}"}
    manifest = tree(folder, "folders", lists) / "all.csv"
    imported("manifest", manifest, folder / "out", pairs=str(folder / "own.txt"))
    assert set(read_pairs(folder / "out")) == expected("folders", "own")


def without_last(text, count):
    return "".join(text.splitlines(keepends=True)[:-count])


@pytest.mark.parametrize(
    ("format", "name", "text", "cause"),
    [
        ("lfw", "a.csv", "name,imagenum1,imagenum2\n", "lists no pairs"),
        ("lfw", "a.csv", without_last(PAIRS_CSV, 1), "ends within a fold"),
        ("lfw", "a.csv", numbered(BY_FOLD[:6] + BY_FOLD[7:], ","), "line 8: .* out of place"),
        ("lfw", "a.txt", "21\n" + numbered(SAME + DIFFERENT, " "), "promises 42 pairs"),
        ("lfw", "matchpairsDevTest.csv", numbered(SAME, ","), "Put mismatchpairsDevTest.csv"),
        (
            "lfw",
            "a.csv",
            PAIRS_CSV.replace(",2,", ",3,"),
            "line 2: there is no photo Jo_A._Doe_0003",
        ),
        ("cplfw", "a.txt", without_last(CPLFW, 1), "79 lines"),
        ("cplfw", "a.txt", without_last(CPLFW, 2), "cut short"),
        ("cplfw", "a.txt", CPLFW.replace("2.jpg 1", "2.jpg 0", 1), "line 2: expected the flag 1"),
        ("cplfw", "a.txt", flagged("cplfw", lambda n: 7), "number its folds from 1"),
        ("cplfw", "a.txt", named("cplfw", " ", "01"), "contradict the photos' people"),
        ("cplfw", "a.txt", named("cplfw", " ", "12"), "line 21: .* same is 1 or 0"),
        ("cplfw", "a.txt", named("cplfw", " ", "11"), "40 pairs of one person and 0 of two"),
        ("cplfw", "a.txt", "a.jpg b.jpg 1 1 1\n", "line 1: expected LFW's"),
        ("folders", "a.txt", "1.jpg 2.jpg 1\n1.jpg 2.jpg 0\n" * 2, "1.jpg may be Jo_A"),
    ],
    ids=lambda value: value[:24],
)
def test_a_doubtful_list_is_refused_with_its_cause(folder, format, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read(folder, format, {name: text})
