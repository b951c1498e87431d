import io
import json
import re
from base64 import b64decode
from xml.etree import ElementTree

import matplotlib
import pyarrow.parquet as pq
import pytest

from poseface.location import Location
from support.makers import trial
from support.reports import ablated, searched

HOSTILE = "<script>alert(1)</script>"


def report(folder, people):
    overrides = [f"rendered.people={people}", "reconstruction={}"]
    trials = [
        trial(0, 0.5, 0.6, params={"embedding.image_size": "auto"}),
        trial(1, state="failed", error=HOSTILE, params={"embedding.image_size": 32}),
    ]
    study = searched(folder, [*overrides, "embedding.image_size={choice: [auto, 32]}"], trials)
    return json.loads(study.files["results.json"]), study.files["report.html"].decode(), study.files


@pytest.fixture(scope="module")
def enough(tmp_path_factory):
    return report(Location.of(tmp_path_factory.mktemp("report")), people=50)


def test_nothing_is_recommended_under_ten_test_people(folder, enough):
    (results, page, _), (more, longer, _) = report(folder, people=45), enough
    assert (results["recommendation"], more["recommendation"]) == (None, "reconstruction")
    assert "No model is recommended: 9 test people" in page
    assert "No model is recommended" not in longer
    assert results["test"]["models"]["reconstruction"]["mean"]["rank1"] == 3 / 9


def test_a_failed_trial_is_counted_and_has_no_score(enough):
    results, page, files = enough
    assert "1 complete, 0 pruned and 1 failed" in page
    assert [each["score"] for each in results["trials"]] == [0.6, None]
    table = pq.read_table(io.BytesIO(files["trials.parquet"])).to_pydict()
    assert (table["score"], table["embedding.image_size"]) == ([0.6, None], ["auto", "32"])


def test_the_page_stands_alone_says_synthetic_and_keeps_text_as_text(enough):
    _, page, _ = enough
    assert "synthetic" in page
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert page.count("src=") == page.count('src="data:') == 3


def test_each_figure_of_the_page_is_also_a_file(enough):
    _, page, files = enough
    inlined = set(map(b64decode, re.findall(r'svg\+xml;base64,([^"]+)', page)))
    assert inlined == {files[f"figures/{name}.svg"] for name in ("rank1", "history", "slices")}


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_variants_name_stays_text_in_the_page_and_its_figures(folder):
    names = ["_$\\nosuch$ 漢字", HOSTILE, "bell\a " + "long " * 15 + "name"]
    variants = {name: {"embedding.epochs": epochs} for epochs, name in enumerate(names, start=1)}
    with matplotlib.rc_context({"text.usetex": True}):
        study = ablated(folder, json.dumps(variants))
    assert b"<script" not in study.files["report.html"]
    for figure in ("by_yaw", "forest"):
        text = "".join(ElementTree.fromstring(study.files[f"figures/{figure}.svg"]).itertext())
        assert all(name in text for name in (*names[:2], "bell long long"))
    assert "figures/tsne.svg" in study.files.keys() - study.shared.keys()
    assert b"t-SNE" not in study.shared["report.html"]
