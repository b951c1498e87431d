import io
import re
from base64 import b64decode
from xml.etree import ElementTree

import matplotlib
import pyarrow.parquet as pq
import pytest

from posetune.report.conclusion import conclusion, recommendation
from posetune.report.files import report_files, trials_file
from posetune.report.schema import Results
from posetune.report.terminal import print_results
from posetune.tracking.findings import result_entries, study_metrics
from support.reports import KINDS, pictures, released, released_file, with_variants

HOSTILE = "<script>alert(1)</script>"
GAIN = {"gain": 0.3, "low": 0.1, "high": 0.5, "verdict": "better", "start": 0.2, "exported": 0.5}
GAIN |= {"against": "start", "people": 10}


@pytest.fixture
def shown(capsys):
    """Gives the page, all of the shared files, and what is printed."""

    def show(stored):
        files = report_files(results := Results.model_validate(stored), None)
        assert not files.private
        assert study_metrics(results)
        print_results(results)
        return files.shared["report.html"].decode(), files.shared, capsys.readouterr().out

    return show


def concluded(stored):
    return stored | {"conclusion": conclusion(Results.model_validate(stored | {"conclusion": ""}))}


@pytest.mark.parametrize("kind", KINDS)
def test_a_released_study_is_restored_from_its_results_alone(shown, kind):
    page, files, printed = shown(stored := released(kind))
    assert stored["conclusion"] in printed
    assert "These faces are <b>synthetic</b>" in page
    assert ("the untrained recogniser has every pose" in page) == (kind == "poses")
    inlined = sorted(map(b64decode, re.findall(r'src="[^"]*svg\+xml;base64,([^"]+)', page)))
    assert inlined == sorted(svg for name, svg in files.items() if name.endswith(".svg"))
    assert page.count("src=") == len(inlined) > 1
    if kind == "ablation":
        assert files["table.csv"] == released_file("studies/ablation/table.csv")


def test_nothing_is_recommended_under_ten_test_people():
    stored = released("search")
    assert recommendation(Results(**stored)) == stored["recommendation"] == "untrained"
    stored["test"]["people"].pop()
    assert recommendation(Results(**stored)) is None
    assert "No model is recommended: 9 test people" in concluded(stored)["conclusion"]


def test_a_failed_trial_is_counted_and_its_cause_stays_text(shown):
    stored = released("search")
    first = stored["trials"][0] | {"score": 0.6, "params": {"embedding.image_size": "auto"}}
    failed = {"number": 1, "state": "failed", "score": None, "error": HOSTILE}
    stored["trials"] = [first, first | failed | {"params": {"embedding.image_size": 32}}]
    stored["space"] = {"embedding.image_size": {"choice": ["auto", 32]}}
    page, _, _ = shown(stored)
    assert "1 complete, 0 pruned and 1 failed" in page
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    table = pq.read_table(io.BytesIO(trials_file(Results(**stored))["trials.parquet"])).to_pydict()
    assert (table["score"], table["embedding.image_size"]) == ([0.6, None], ["auto", "32"])


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_variants_name_stays_text_and_single_faces_stay_private(capsys):
    names = ["_$\\nosuch$ 漢字", HOSTILE, "bell\a " + "long " * 15 + "name", "[b]:cat:"]
    results = Results(**with_variants({name: {} for name in names}))
    with matplotlib.rc_context({"text.usetex": True}):
        files = report_files(results, pictures())
    for figure in ("by_yaw", "forest"):
        text = "".join(ElementTree.fromstring(files.shared[f"figures/{figure}.svg"]).itertext())
        assert all(
            "".join(n.split()) in "".join(text.split()) for n in (*names[:2], "bell long long")
        )
    assert "figures/tsne.svg" in files.private.keys() - files.shared.keys()
    assert b"<script" not in files.private["report.html"]
    for private in (b"t-SNE", b"image/png"):
        assert private in files.private["report.html"]
        assert private not in files.shared["report.html"]
    print_results(results)
    assert capsys.readouterr().out.count("[b]:cat:") == 2


def test_a_study_without_a_second_stage_says_what_the_first_did(shown):
    stored = released("search")
    test, held_out = stored["test"], stored["model"]["held_out_rank1"]
    for models in (test["models"], stored["validation"]["models"], held_out, stored["protocols"]):
        del models["reconstruction"]
    del test["differences"][1:]
    stored["model"]["name"], stored["search_gain"] = "embedding", GAIN
    page, files, printed = shown(concluded(stored))
    assert "has rank-1 0.500, against 0.200 for the first stage alone at its starting" in printed
    assert "With reconstruction" not in page + printed + files["figures/rank1.svg"].decode()


def test_a_users_second_stage_goes_by_its_own_name(shown):
    stored = released("search")
    stored["settings"]["reconstruction.method"] = "mine:Flip"
    stored["model"]["name"], stored["search_gain"] = "reconstruction", GAIN
    page, files, printed = shown(concluded(stored))
    assert "model.onnx is the first stage with mine:Flip, from trial 0 (" in printed
    for text in (page, printed, files["figures/rank1.svg"].decode()):
        assert "With mine:Flip" in text
        assert "With reconstruction" not in text


@pytest.mark.parametrize("trains", [True, False])
def test_an_ablated_pose_study_shows_its_variants_and_the_best_ones_sets(shown, trains):
    stored, poses = released("ablation"), released("poses")
    stored |= {key: poses[key] for key in ("gallery", "gallery_with_mirrors", "training", "best")}
    stored |= {"settings": poses["settings"], "space": {}}
    cell = poses["test"]["models"]["untrained"]["mean"]
    row = {"label": HOSTILE, "gallery_yaws": 1, "cells": [cell, None], "mean": cell}
    rows = [row | {"against_first": None}]
    stored["tables"] = [{"title": "By yaw", "columns": ["0", "45"], "rows": rows}]
    arm = {"variant": "plain", "seed": 0}
    stored["trials"] = [trial | {"params": trial["params"] | arm} for trial in poses["trials"]]
    for variant in stored["variants"].values():
        variant |= {"figures": {}} | ({} if trains else {"validation_rank1": None})
        own = {"params": {"poses": "yaw 30", "size": 1, "mirror": False}, "trial": trains or None}
        variant["seeds"] = [{"seed": 0, "state": "complete"} | own]
    if not trains:
        stored |= {"trials": [], "training": None, "recommendation": None}
        stored["test"]["people"] = []
        del stored["best"]["number"]
    page, files, printed = shown(stored)
    for text in ("poses=yaw 30, size=1, mirror=false", "shrunk to 8 px", "Pose by pose", "By yaw"):
        assert text in page
    words = re.sub(r'src(set)?="[^"]+"', "", page)
    assert not re.search("None|frontal faces|<script", words)
    assert ("figures/training.svg" in files) == ("Validation" in words) == trains
    assert all(text in printed for text in ("Against plain", "Held-out rank-1", "1 tables"))
    kinds = [entry.tags["kind"] for entry in result_entries(Results(**stored))]
    assert kinds == ["variant", "variant", "gallery", "gallery"]


def test_keys_may_be_deep_and_values_may_be_mappings(shown):
    stored, deep = released("search"), "embedding.terms.adversary.weight"
    stored["space"] = {deep: {"uniform": [0, 1]}, "embedding.terms": {"choice": [{}, {"a": True}]}}
    for number, own in enumerate([stored["best"], *stored["trials"]]):
        own["params"] = {deep: number / 8, "embedding.terms": {} if number % 2 else {"a": True}}
    stored["importance"] = {deep: 0.75, "embedding.terms": 0.25}
    page, _, printed = shown(stored)
    assert deep in page
    assert "embedding.terms={a: true}" in printed
    table = pq.read_table(io.BytesIO(trials_file(Results(**stored))["trials.parquet"]))
    assert table["embedding.terms"].to_pylist()[:2] == ["{}", '{"a": true}']
