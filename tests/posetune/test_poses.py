import json
import re
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import posetune
from posetune.report.poses.shots import instruction
from support.galleries import embedding_files

YAWS = [-90, -45, -15, 0, 15, 45, 90]
POSES = [(yaw, 0) for yaw in YAWS]


@pytest.fixture
def files(tmp_path):
    return embedding_files(tmp_path, 20, POSES, photos=(1, 4))


def yaws_of(step):
    return [pose["yaw_deg"] for pose in step["poses"]]


def rewrite(file, change):
    pq.write_table(pa.table(change(pq.read_table(file))), file)


def with_column(name, values):
    return lambda table: table.to_pydict() | {name: values(table)}


def test_the_frontier_is_that_of_matching_every_set_plainly(call, files, tmp_path):
    page = tmp_path / "report.html"
    arguments = ["poses", "--gallery", files[0], "--probes", files[1], "--report", page]
    found = json.loads(call(*arguments, "--json").out)
    assert (tmp_path / "report-figures/frontier.svg").exists()
    gallery, probes = (pq.read_table(file).to_pydict() for file in files)
    units = [np.array(side["embedding"]) for side in (gallery, probes)]
    scores = units[1] @ (units[0] / np.linalg.norm(units[0], axis=1, keepdims=True)).T

    def rank1(yaws):
        rows = np.isin(gallery["yaw_deg"], yaws)
        named = np.array(gallery["identity"])[rows][scores[:, rows].argmax(1)]
        return np.mean(named == probes["identity"])

    assert [step["size"] for step in found["frontier"]] == list(range(1, 8))
    for step in found["frontier"]:
        best = max(map(rank1, combinations(YAWS, step["size"])))
        assert step["rank1"] == rank1(yaws_of(step)) == best
        assert step["exact"]
        assert step["held_out"]["low"] < step["held_out"]["rank1"] <= best
    assert found["paper"]["rank1"] == rank1([-45, 0, 45])
    assert found["conclusion"] in call(*arguments).out
    assert page.read_text(encoding="utf-8").count('src="data:') == 5


def test_the_choice_is_the_smallest_whose_lower_bound_is_within_the_tolerance(files):
    found = posetune.poses(*files, tolerance=0.1)
    within = [s for s in found["frontier"] if s["held_out"]["against_all"]["low"] >= -0.1]
    assert 1 < within[0]["size"] < 7
    assert found["choice"]["poses"] == within[0]["poses"]
    assert found["tested"] == {"people": 20, "how": "in turn"}
    assert f"Photograph {within[0]['size']} poses ({within[0]['text']})" in found["conclusion"]
    stability = found["choice"]["stability"]
    assert 0 < stability["best_again"] <= stability["within_tolerance_of_best"]
    shares = sum(pose["in_best_set"] for pose in stability["poses"])
    assert shares == pytest.approx(within[0]["size"], abs=1e-3)
    assert found["choice"]["text"] not in found["choice"]["equivalent"]["sets"]
    single = found["equal_photos"][0]
    assert (single["photos_a_person"], single["difference"]["verdict"]) == (1, "better")


def test_test_people_confirm_the_choice_and_play_no_part_in_it(tmp_path):
    files = embedding_files(tmp_path, 30, POSES, photos=(1, 4))

    def is_test(table):
        return np.array(table["identity"]) < "p010"

    rewrite(files[1], with_column("split", lambda t: np.where(is_test(t), "test", "train")))
    before = posetune.poses(*files, tolerance=0.1)

    def scrambled(table):
        vectors = np.array(table["embedding"].to_pylist())
        vectors[is_test(table)] = vectors[is_test(table)][::-1]
        return list(vectors)

    rewrite(files[1], with_column("embedding", scrambled))
    after = posetune.poses(*files, tolerance=0.1)
    assert before["tested"] == {"people": 10, "how": "test people"}
    for key in ("poses", "stability", "equivalent"):
        assert before["choice"][key] == after["choice"][key]
    assert before["choice"]["test"]["rank1"] > 0.5 > after["choice"]["test"]["rank1"]


def test_required_forbidden_and_priced_poses_mirrors_and_the_worst_yaw(files):
    plain = posetune.poses(*files)
    bound = posetune.poses(*files, require="90", forbid="-15..15", max_size=3)
    assert [step["size"] for step in bound["frontier"]] == [1, 2, 3]
    assert all(90 in yaws_of(s) and min(map(abs, yaws_of(s))) > 15 for s in bound["frontier"])
    assert bound["all_poses"] == plain["all_poses"]

    priced = posetune.poses(*files, costs={"-45, 45": 2.5})["frontier"]
    assert all(s["cost"] == s["size"] + 1.5 * sum(abs(y) == 45 for y in yaws_of(s)) for s in priced)
    assert all(np.diff([[s["cost"], s["rank1"]] for s in priced], axis=0).ravel() > 0)

    mirrored = posetune.poses(*files, mirrors=True)["frontier"]
    assert mirrored[0]["rank1"] > plain["frontier"][0]["rank1"]
    uniform = posetune.poses(*files, objective="worst")["frontier"]
    gains = [
        u["worst_yaw_rank1"] - s["worst_yaw_rank1"]
        for u, s in zip(uniform, plain["frontier"], strict=True)
    ]
    assert min(gains) >= 0 < max(gains)


def test_a_large_grid_is_exact_up_to_four_and_can_go_by_yaw(tmp_path):
    files = embedding_files(tmp_path, 10, [(y, p) for y in YAWS for p in (-30, -15, 0, 15)])
    frontier = posetune.poses(*files, max_size=6)["frontier"]
    assert [step["exact"] for step in frontier] == [True] * 4 + [False] * 2
    assert posetune.poses(*files, by="yaw")["paper"]["text"] == "yaw -45, 0, 45"


def test_unlabelled_rows_strangers_and_few_people_have_their_stated_outcomes(tmp_path):
    files = embedding_files(tmp_path, 9, POSES)
    for file in files:
        rewrite(file, with_column("yaw_deg", lambda t: [None, *t["yaw_deg"].to_pylist()[1:]]))
    rewrite(files[0], lambda table: table.filter(pc.field("identity") != "p008"))
    found = posetune.poses(*files, report=tmp_path / "report.html")
    assert found["left_out"] == {"gallery_without_pose": 1, "strangers": 14}
    assert found["probes"] == {"faces": 8 * 14, "people": 8}
    assert found["choice"] is None
    assert found["conclusion"].startswith("No poses are recommended: 8 people")


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({"require": "30"}, None, "--require names yaw 30.*yaw -90, -45, -15, 0, 15, 45, 90"),
        ({"gallery_poses": "pitch 15"}, None, "--gallery-poses names pitch 15"),
        ({"probe_poses": "left"}, None, "--probe-poses must be a pose set"),
        ({"require": "0", "forbid": "-15..15"}, None, "both required and forbidden"),
        ({"forbid": "all"}, None, "leaves no pose"),
        ({"require": "0, 45", "max_size": 1}, None, "2 poses are required"),
        ({"costs": ["45=0"]}, None, "--costs must be POSES=COST"),
        ({"max_size": 0}, None, "--max-size should be greater"),
        ({"objective": "best"}, None, "--objective should be 'mean' or 'worst'"),
        ({"report": "gallery.parquet"}, None, "must end in .html"),
        ({"mirrors": True}, lambda t: t.drop_columns("mirrored_embedding"), "embed --mirrors"),
        ({}, lambda t: t.drop_columns("embedding"), "lacks embedding"),
        ({}, lambda t: t.drop_columns("yaw_deg"), "No gallery face has a yaw_deg"),
        ({}, lambda t: t.slice(0, 0), "has no rows"),
        ({}, lambda t: t.slice(0, 7), "Too few identities"),
        ({}, with_column("embedding", lambda t: [[1.0, 2.0]] * len(t)), "one model"),
        ({}, with_column("embedding", lambda t: [[np.nan] * 32] * len(t)), "not finite"),
        ({}, with_column("embedding", lambda t: [None, [1.0]] * 70), "same length"),
        ({}, with_column("embedding", lambda t: ["text"] * len(t)), "cannot be read"),
        ({"step_deg": 1}, with_column("yaw_deg", lambda t: range(140)), "limit is 127"),
    ],
)
def test_bad_input_names_its_cause(files, options, change, message):
    if change:
        rewrite(files[0], change)
    with pytest.raises(posetune.InputError, match=message):
        posetune.poses(*files, **options)


def test_no_photo_may_be_both_gallery_and_probe(call, files):
    assert "find itself" in call("poses", "--gallery", files[0], "--probes", files[0], expect=2).err
    for file in files:
        rewrite(file, with_column("source", lambda t: [f"{n}.jpg" for n in range(len(t))]))
    with pytest.raises(posetune.InputError, match=r"0\.jpg is both"):
        posetune.poses(*files)


def test_pointing04_from_afar_gives_the_known_figures(assets, tmp_path):
    """The check values come from a separate implementation."""
    faces, models = tmp_path / "faces", assets / "models"
    # The first series at pitch 0 and the second from -30 to 30 count. One person has every photo.
    needed = re.compile(r"person(01|\d\d1\d\d\+0|\d\d2\d\d[+-](0|15|30)[+-])")
    for file in (assets / "data/pointing04").glob("Person*/*"):
        if needed.match(file.name):
            (link := tmp_path / "photos" / file.parent.name).mkdir(parents=True, exist_ok=True)
            (link / file.name).symlink_to(file)
    posetune.import_faces("pointing04", tmp_path / "photos", faces, models / "yunet.onnx")
    files, model = (tmp_path / "g.parquet", tmp_path / "p.parquet"), models / "mobilefacenet.onnx"
    posetune.embed(faces, model, files[0], capture=["1"])
    posetune.embed(faces, model, files[1], capture=["2"], shrink_px=16)
    found = posetune.poses(*files, gallery_poses="pitch 0", probe_poses="pitch -30..30")
    assert (found["gallery"]["faces"], found["probes"]["faces"]) == (15 * 13, 15 * 13 * 5)
    figures = [found["maps"]["one_gallery_pose"][0], found["paper"], found["all_poses"]]
    assert [each["rank1"] for each in figures] == pytest.approx([0.855, 0.886, 0.925], abs=0.03)


def test_too_few_people_get_an_estimate_that_says_it_is_unconfirmed(call, tmp_path):
    gallery, probes = embedding_files(tmp_path, 24, POSES[1:6], photos=(1, 1), noise=0.01)
    found = json.loads(call("poses", "--gallery", gallery, "--probes", probes, "--json").out)
    estimate = found["estimate"]
    assert (estimate["size"], estimate["held_out"]["rank1"]) == (1, 1)
    assert estimate["people_needed"] > 24
    assert found["conclusion"].startswith("The best estimate is 1 pose (")
    assert f"About {estimate['people_needed']} people would settle it" in found["conclusion"]
    assert "Photograph all" not in found["conclusion"]


@pytest.mark.parametrize(
    ("pose", "words"),
    [
        ((0, 0), "face the camera"),
        ((45, 0), "turn 45° to their left"),
        ((-30, -15), "turn 30° to their right and look 15° down"),
    ],
)
def test_a_shot_is_in_the_persons_own_left_and_right(pose, words):
    """A positive yaw turns the nose to the image's right."""
    assert instruction({"yaw_deg": pose[0], "pitch_deg": pose[1]}) == words
