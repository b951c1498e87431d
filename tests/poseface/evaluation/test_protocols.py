import json
import sys
from itertools import combinations
from pkgutil import resolve_name
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize

from poseface.errors import DivergedError, InputError
from poseface.evaluation.evidence import Evidence
from poseface.evaluation.protocol_settings import ProtocolSettings
from poseface.evaluation.protocols import PROTOCOLS, measure
from poseface.evaluation.yaw_probe import PENALTIES
from support.makers import labels


def faces(yaws, people=12, views=1):
    """Each face's person and yaw, and views in which a person's faces are somewhat alike."""
    random, person = np.random.default_rng(0), np.repeat(np.arange(people), len(yaws))
    embeddings = random.normal(size=(people, 8))[person]
    embeddings = embeddings + 0.8 * random.normal(size=(views, *embeddings.shape))
    return person, np.tile(yaws, people), embeddings.astype(np.float32)


def measured(person, yaw_deg, views, capture=None, seed=0, **settings):
    captures = "shared" if capture is None else "separate"
    capture = [None] * len(person) if capture is None else capture
    table = labels(zip((f"{p:03}" for p in person), yaw_deg, capture, strict=True))
    found = measure(table, views, [], captures, ProtocolSettings(**settings), seed)
    return json.loads(json.dumps(found, allow_nan=False))


def rank1(person, views, gallery, probes):
    nearest = KNeighborsClassifier(1, metric="cosine").fit(views[0][gallery], person[gallery])
    return nearest.score(views[2 if len(views) == 3 else 0][probes], person[probes])


@pytest.mark.parametrize("view_count", [1, 2, 3])
def test_p2_merges_both_sides_and_sees_probes_from_afar(view_count):
    person, yaw, views = faces([0, 0, 0, 45, -45, 90, -90], views=view_count)
    before, found = views.copy(), measured(person, yaw, views)
    expected = {str(end): rank1(person, views, yaw == 0, abs(yaw) == end) for end in (45, 90)}
    assert found["rank1_by_abs_yaw"] == pytest.approx(expected)
    assert set(found) == {"rank1_by_abs_yaw", "accuracies", "left_out", "p1", "yaw_probe"}
    np.testing.assert_array_equal(views, before)


def test_p1_has_the_mean_and_deviation_of_all_possible_galleries():
    person, yaw, views = faces([0, 0, 0, 0, *[45] * 30], people=2)
    views += 2 * np.random.default_rng(1).normal(size=views.shape).astype(np.float32)
    first, second = (list(combinations(range(start, start + 4), 2)) for start in (0, 34))
    every = [rank1(person, views, [*a, *b], yaw == 45) for a in first for b in second]
    found = measured(person, yaw, views, draws=500)["p1"]["by_abs_yaw"]["45"]
    assert found["rank1"] == pytest.approx(np.mean(every), abs=3 * np.std(every) / 500**0.5)
    assert found["deviation"] == pytest.approx(np.std(every), rel=0.1)


def test_p1_follows_its_seed_and_is_p2_when_it_draws_every_face():
    data = faces([0, 0, 0, 45, 90])
    assert measured(*data)["p1"] == measured(*data)["p1"] != measured(*data, seed=1)["p1"]
    person, yaw, views = data
    found = measured(person[1:], yaw[1:], views[:, 1:], gallery_images=3)
    assert found["p1"]["mean"] == pytest.approx(found["accuracies"]["mean"] | {"deviation": 0})
    assert (found["p1"]["people_with_fewer"], found["p1"]["draws"]) == (1, 10)
    assert "p1" not in measured(*data, gallery_images=4)


def test_continuous_bins_enrol_the_most_frontal_faces_and_probe_with_all_others():
    person, yaw, views = faces([4, -1, 2, -12, 15, 15.5, -29, 77], views=3)
    found = measured(person, yaw, views)["continuous"]["by_abs_yaw"]
    bins = {"15": [4, -12, 15], "30": [15.5, -29], "90": [77]}
    gallery = np.isin(yaw, [-1, 2])
    expected = {end: rank1(person, views, gallery, np.isin(yaw, own)) for end, own in bins.items()}
    assert {end: each["rank1"] for end, each in found.items()} == pytest.approx(expected)


def test_continuous_bins_keep_the_gallerys_capture_out_of_the_probes():
    person, yaw, views = faces([1, 2, 3, 40, 0, 41])
    found = measured(person, yaw, views, capture=list("111122" * 12))["continuous"]
    assert {end: each["probes"] for end, each in found["by_abs_yaw"].items()} == {
        "15": 12,
        "45": 12,
    }
    assert found["by_abs_yaw"]["15"]["rank1"] == rank1(
        person, views, np.isin(yaw, [1, 2]), yaw == 0
    )


def test_the_yaw_probe_is_scikit_learns_ridge_in_nested_folds_of_people():
    person, yaw, views = faces([0, 30, -30, 60, -90], people=9)
    views[0, :, 0] += yaw / 15
    views[0, :, 1] += abs(yaw) / 15
    found = measured(person, yaw, views, yaw_probe_folds=3)["yaw_probe"]
    features, fold = normalize(views[0]).astype(float), person % 3

    def read(truth, penalty, train, test):
        return (
            Ridge(penalty * train.sum()).fit(features[train], truth[train]).predict(features[test])
        )

    def loss(truth, penalty, outer):
        splits = [((fold != outer) & (fold != f), fold == f) for f in range(3) if f != outer]
        return sum(((read(truth, penalty, *s) - truth[s[1]]) ** 2).sum() for s in splits)

    for name, truth in {"yaw": yaw, "abs_yaw": abs(yaw)}.items():
        predicted = np.empty(len(yaw))
        for f in range(3):
            penalty = PENALTIES[np.argmin([loss(truth, each, f) for each in PENALTIES])]
            predicted[fold == f] = read(truth, penalty, fold != f, fold == f)
        assert found[name]["error_deg"] == pytest.approx(abs(predicted - truth).mean(), rel=1e-4)
        assert found[name]["r2"] == pytest.approx(r2_score(truth, predicted), rel=1e-4)
        assert found[name]["guess_error_deg"] == pytest.approx(abs(truth - np.median(truth)).mean())
        assert found[name]["error_deg"] < found[name]["guess_error_deg"]
        by_person = stats.ttest_1samp(abs(predicted - truth).reshape(9, 5).mean(axis=1), 0)
        interval = (found[name]["low"], found[name]["high"])
        assert interval == pytest.approx(by_person.confidence_interval(), rel=1e-4)


def test_the_yaw_probe_cannot_read_yaw_by_recognising_people():
    person = np.repeat(np.arange(30), 6)
    yaw = np.random.default_rng(0).uniform(-90, 90, 30)[person]
    found = measured(person, yaw, np.eye(30)[None, person])["yaw_probe"]
    assert found["yaw"]["r2"] < 0.01


def test_what_the_data_cannot_support_is_absent():
    assert measured(*faces([None, None])) == measured(*faces([0, 0])) == {}
    assert measured(*faces([0, 0, 40], people=1)) == {}
    assert set(measured(*faces([45, -45]))["yaw_probe"]) == {"yaw", "faces", "people"}


@pytest.mark.parametrize("view_count", [1, 2, 3])
@pytest.mark.parametrize("yaws", [[0, 0, 1, 20, -45, None], [None], [0], [45]])
@pytest.mark.parametrize("people", [1, 12])
def test_registered_protocols_give_json_of_their_own_and_change_nothing(people, yaws, view_count):
    person, yaw_deg, views = faces(yaws, people, view_count)
    views.flags.writeable = False
    table = labels(zip(map(str, person), yaw_deg, strict=True))
    evidence, keys = Evidence(table, views, [], "shared", ProtocolSettings(), seed=0), []
    for protocol in map(resolve_name, PROTOCOLS):
        keys += (found := protocol(evidence))
        assert json.loads(json.dumps(found, allow_nan=False)) == protocol(evidence)
    assert len(keys) == len(set(keys))


def test_embeddings_that_are_not_finite_give_no_figure():
    person, yaw, views = faces([45, -45])
    with pytest.raises(DivergedError):
        measured(person, yaw, views * np.nan)


def test_users_metrics(monkeypatch):
    def several(labels, embeddings):
        embeddings[:] = 0
        return {"faces": len(labels), "undefined": np.nan}

    module = SimpleNamespace(several=several, mean=lambda _, e: e.mean(), wrong=lambda _, e: e[0])
    module.failing, module.constant = lambda *_: 1 / 0, 3
    monkeypatch.setitem(sys.modules, "mine", module)
    data = faces([0, 45], views=2)
    assert measured(*data, metrics=["mine:several", "mine:mean"])["metrics"] == {
        "mine:several": {"faces": 24, "undefined": None},
        "mine:mean": pytest.approx(faces([0, 45], views=2)[2][0].mean()),
    }
    causes = {
        "wrong": "a number",
        "failing": "Zero",
        "constant": "function",
        "absent": "has no absent",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"mine:{name}.*{cause}"):
            measured(*data, metrics=[f"mine:{name}"])
