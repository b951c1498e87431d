import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsClassifier

from poseface.errors import DivergedError
from poseface.evaluation import matching
from poseface.evaluation.lineup import Lineup, line_up, strictest_captures
from poseface.evaluation.matching import hits_by_gallery, margins
from poseface.evaluation.scores import objective, score
from poseface.evaluation.selection import held_out_score
from support.makers import labels

TWO_PEOPLE = labels([("a", 0), ("b", 0), ("a", 45), ("b", 45), ("a", 45), ("a", 90)])


@given(st.integers(0, 2**32), st.integers(2, 8), st.integers(1, 200))
def test_hits_are_those_of_a_nearest_neighbour_classifier(seed, people, scores_at_once):
    random = np.random.default_rng(seed)
    names = np.concatenate([np.arange(people), random.integers(people, size=40)]).astype(str)
    yaw_deg = np.concatenate([np.zeros(people + 5), np.full(35, 60)])
    embeddings = random.normal(size=(len(names), 4))
    frontal = yaw_deg == 0
    nearest = KNeighborsClassifier(1, metric="cosine").fit(embeddings[frontal], names[frontal])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matching, "_SCORES_AT_ONCE", scores_at_once)
        found = margins(
            torch.tensor(embeddings), line_up(labels(zip(names, yaw_deg, strict=True)), "shared")
        )
    np.testing.assert_array_equal(
        found > 0, nearest.predict(embeddings[~frontal]) == names[~frontal]
    )


def plain_margins(embeddings, lineup):
    unit = embeddings / np.linalg.norm(embeddings.astype(float), axis=1, keepdims=True)
    for probe in lineup.probes:
        best = {True: -1, False: -1}
        for face in lineup.gallery:
            own = lineup.person[face] == lineup.person[probe]
            best[own] = max(best[own], unit[face] @ unit[probe])
        yield best[True] - best[False]


@given(st.integers(0, 2**32), st.integers(1, 8), st.integers(0, 20), st.integers(1, 200))
def test_margins_are_those_of_a_plain_loop_under_any_gallery(seed, people, probes, scores_at_once):
    random = np.random.default_rng(seed)
    embeddings, rows = random.normal(size=(32, 4)).astype(np.float32), random.permutation(32)
    lineup = Lineup(rows[:12], rows[12:][:probes], random.integers(people, size=32), None)
    galleries = [random.permutation(lineup.gallery)[:size] for size in (1, 3, 7)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matching, "_SCORES_AT_ONCE", scores_at_once)
        patch.setattr(matching, "_SCORES_IN_CACHE", 40)
        together = hits_by_gallery(embeddings, lineup, galleries)
        for gallery, found in zip([lineup.gallery, *galleries], together, strict=True):
            alone = replace(lineup, gallery=gallery)
            expected = list(plain_margins(embeddings, alone))
            np.testing.assert_array_equal(found, np.greater(expected, 1e-6))
            np.testing.assert_allclose(margins(embeddings, alone), expected, atol=2e-6)


@pytest.mark.parametrize("features", [24, 256, 512])
@pytest.mark.parametrize("people", [3, 7, 25, 101])
def test_rounding_breaks_no_tie(people, features):
    lineup = line_up(labels((str(n), yaw) for n in range(people) for yaw in (0, 45)), "shared")
    for face in np.random.default_rng(0).random((20, features), np.float32):
        assert not margins(np.tile(face, (2 * people, 1)), lineup).any()


def test_matching_loads_no_torch():
    code = "import sys, poseface.evaluation.frontal_galleries; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("value", [0.0, 1.0])
def test_a_collapsed_model_gets_nothing_right(value):
    assert not (margins(torch.full((6, 3), value), line_up(TWO_PEOPLE, "shared")) > 0).any()


def test_nan_is_an_error_and_never_a_score():
    with pytest.raises(DivergedError):
        margins(torch.full((6, 3), torch.nan), line_up(TWO_PEOPLE, "shared"))


def test_gallery_and_probes_come_from_different_captures_where_everyone_allows():
    rows = [(name, yaw, capture) for name in "ab" for capture in "21" for yaw in (0, 45)]
    lineup = line_up(labels(rows), "separate")
    assert strictest_captures(labels(rows)) == "separate"
    assert [rows[i] for i in lineup.gallery] == [("a", 0, "1"), ("b", 0, "1")]
    assert [rows[i] for i in lineup.probes] == [("a", 45, "2"), ("b", 45, "2")]
    assert strictest_captures(labels([*rows, ("c", 0, "1"), ("c", 45, "1")])) == "shared"
    assert strictest_captures(TWO_PEOPLE) == "shared"


def test_faces_that_cannot_be_scored_are_not_probes():
    lineup = line_up(labels([("a", 0), ("a", 30), ("a", None), ("no gallery", 30)]), "shared")
    assert (lineup.gallery.tolist(), lineup.probes.tolist()) == ([0], [1])


def test_a_score_averages_bins_and_then_folds():
    lineup = line_up(TWO_PEOPLE, "shared")

    def taken_for(*people):
        return np.eye(2, dtype=np.float32)[[0, 1, *people]]

    result = score([lineup, lineup], [taken_for(0, 1, 1, 1), taken_for(0, 1, 0, 0)])
    assert result["panels"] == pytest.approx([1 / 3, 1])
    assert result["rank1"] == pytest.approx(2 / 3)
    assert result["rank1_by_abs_yaw"] == pytest.approx({"45": 5 / 6, "90": 0.5})
    assert score([lineup], [taken_for(0, 0, 0, 0)])["panels"] == [1, 0]


def test_the_margin_breaks_ties_and_nothing_else():
    scores = [
        {"rank1": 0.5, "margin": -1},
        {"rank1": 0.5, "margin": 2},
        {"rank1": 0.50001, "margin": -2},
    ]
    assert objective(scores[0]) < objective(scores[1]) < objective(scores[2])


def test_the_best_of_many_equal_candidates_is_worth_no_more_than_one():
    noise = np.random.default_rng(0).normal(size=(500, 40, 5))
    assert noise.mean(axis=2).max(axis=1).mean() > 0.9
    assert abs(np.mean([held_out_score(run, run) for run in noise])) < 0.08
    noise[:, 7] += 5
    assert np.mean([held_out_score(run, run) for run in noise]) == pytest.approx(5, abs=0.1)
