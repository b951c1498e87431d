import numpy as np
import pyarrow as pa
import pytest
import torch

from poseface.data.pose_grid import Angles
from poseface.evaluation.pose_sets.enrolment import Enrolment, Protocol
from poseface.evaluation.pose_sets.gallery import Faces, sampled
from poseface.evaluation.pose_sets.layouts import Sampling, Table, lay_out
from poseface.evaluation.pose_sets.tables import fill_table
from poseface.stages.artefacts import Features
from support.galleries import plain_hits, tied_faces

RANDOM = np.random.default_rng(0)
GALLERY, PROBES = (tied_faces(RANDOM, 60, 4, [-45, 0, 45]) for _ in range(2))


def filled(sampling=None, sides=(GALLERY, PROBES), **table):
    layouts = lay_out(Table(**table), [-90, -70, -15, 15, 90], model_of=None)
    return [
        fill_table(each, {"untrained": sides}, sampling or Sampling(), 0.02, 0) for each in layouts
    ]


def test_cells_equal_plain_matching_both_ways_round_and_an_empty_bin_is_absent():
    rows = [{"probes": "0, 45", "mirrors": True}]
    table, turned = filled(rows=rows, columns=[{"gallery": "bins"}], both_ways=True)
    cells, others = table["rows"][0]["cells"], turned["rows"][0]["cells"]
    assert cells[0] is others[0] is None
    for yaw, cell, other in zip((-45, 0, 45), cells[1:], others[1:], strict=True):
        at, sought = GALLERY.angles.yaw_deg, PROBES.angles.yaw_deg
        assert cell["rank1"] == plain_hits(GALLERY, at == yaw, PROBES[sought >= 0], True).mean()
        assert other["rank1"] == plain_hits(GALLERY, at >= 0, PROBES[sought == yaw], True).mean()
    for own, row in ((cells, table["rows"][0]), (others, turned["rows"][0])):
        assert row["mean"]["rank1"] == pytest.approx(np.mean([c["rank1"] for c in own[1:]]))
    assert table["rows"][0]["mean"]["probes"] == cells[1]["probes"]


@pytest.mark.parametrize("side", ["probes", "gallery"])
def test_a_rows_difference_is_that_of_the_means(side):
    first, second = filled(rows=[{side: "0"}, {side: "-45, 45"}])[0]["rows"]
    gain = second["mean"]["rank1"] - first["mean"]["rank1"]
    assert second["against_first"]["gain"] == pytest.approx(gain)
    assert second["against_first"]["low"] < gain < second["against_first"]["high"]


def test_the_papers_sampling_draws_one_probe_a_person_and_repeats_from_the_seed():
    once = Sampling(probes=1, gallery=3, repeats=1)
    assert filled(once)[0]["rows"][0]["mean"]["probes"] == 4
    assert filled(once) == filled(once)
    assert 4 < filled(Sampling(probes=1, gallery=3))[0]["rows"][0]["mean"]["probes"] <= 20
    among = GALLERY.angles.yaw_deg > 0
    drawn = sampled(GALLERY.person, among, 3, np.random.default_rng(0))
    assert not (drawn & ~among).any()
    assert (
        np.bincount(GALLERY.person, drawn) == np.bincount(GALLERY.person, among).clip(0, 3)
    ).all()


def test_one_photo_a_yaw_finds_a_probe_only_as_often_as_its_twin_is_drawn():
    person, angles = np.repeat([0, 1], 4), Angles(np.tile([0.0, 0, 0, 45], 2), np.zeros(8))
    faces = Faces.of(person, angles, np.eye(8, dtype=np.float32)[None])
    rows = [{"probes": "0"}, {"probes": "45"}]
    table = filled(sides=(faces, faces), rows=rows, one_photo_a_yaw=True)[0]
    assert [row["mean"]["rank1"] for row in table["rows"]] == pytest.approx([1 / 3, 1])


def test_a_cell_names_the_model_that_trains_on_its_own_poses():
    table = Table(gallery="pitch 0", training="gallery", rows=[{"gallery": "45"}], both_ways=True)
    named = lay_out(table, [0, 90], lambda sets, mirror: " & ".join(s for s in sets if s != "all"))
    assert [layout.cells[0][0].model for layout in named] == ["pitch 0 & 45"] * 2


def labels(rows):
    names = ("identity", "yaw_deg", "capture", "source")
    return pa.Table.from_pylist([dict(zip(names, r, strict=True), pitch_deg=0.0) for r in rows])


def test_captures_are_kept_apart_where_everyone_has_two_and_no_photo_is_on_both_sides():
    rows = [(p, y, c, f"{p}{y}{c}") for p in "ab" for y in (0.0, 45.0) for c in "21"]
    for table, captures in ((rows, "separate"), ([(*r[:2], "1", r[3]) for r in rows], "shared")):
        protocol = Protocol.of(labels(table), 15)
        gallery, probes = protocol.sides(labels(table))
        assert protocol.captures == captures
        assert gallery.tolist() == (~probes).tolist() == [False, True] * 4


def test_a_lineup_mirrors_only_turned_faces_and_takes_probes_from_afar():
    table = labels([("a", yaw, capture, None) for yaw in (0.0, 45.0, 90.0) for capture in "12"])
    sets = {"gallery": "0, 45", "mirrors": True, "probes": "45..90"}
    enrolment = Enrolment(**dict(Protocol.of(table, 15)), **sets, probe_px=8)
    rows, _ = Features(table, torch.arange(18).view(3, 6, 1), 8).lined_up(enrolment, ["a"])
    assert rows.flatten().tolist() == [0, 2, 6 + 2, 12 + 3, 12 + 5]
