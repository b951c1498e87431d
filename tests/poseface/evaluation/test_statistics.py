import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from poseface.evaluation.statistics import Probes
from support.ablations import probes

RUNS = 1500


@pytest.mark.parametrize("people", [12, 50])
@pytest.mark.parametrize(("accuracy", "spread"), [(0.6, 50), (0.6, 2), (0.9, 5), (0.95, 1)])
def test_accuracy_intervals_hold_their_level_when_people_differ(people, accuracy, spread):
    random, sample = np.random.default_rng(0), probes(people)
    covered = 0
    for _ in range(RUNS):
        ease = random.beta(accuracy * spread, (1 - accuracy) * spread, people)
        found = sample.accuracy(random.random(len(sample.person)) < ease[sample.person])
        covered += found["low"] <= accuracy <= found["high"]
    assert covered / RUNS >= 0.935


@pytest.mark.parametrize(("effect", "least", "most"), [(0, 0.01, 0.06), (2, 0.8, 1)])
def test_differences_are_found_only_when_they_are_real(effect, least, most):
    random, sample = np.random.default_rng(0), probes(12)
    found = 0
    for _ in range(RUNS):
        ease = random.normal(size=12) + 0.7 * random.normal(size=(2, 12)) + [[effect], [0]]
        hits = random.random((2, 96)) < expit(ease)[:, sample.person]
        found += sample.difference(*hits, margin=0.02)["verdict"] in ("better", "worse")
    assert least <= found / RUNS <= most


def test_a_difference_is_the_paired_t_interval_over_people_slightly_widened():
    hits, sample = np.random.default_rng(0).random((2, 800)) < 0.6, probes(100)
    low, high = stats.ttest_rel(*hits.reshape(2, 100, 8).mean(axis=2)).confidence_interval()
    found = sample.difference(*hits, margin=0.02)
    assert low - 1e-3 < found["low"] < low
    assert high < found["high"] < high + 1e-3


def test_agreement_is_equivalence_only_with_enough_probes():
    for people, verdict in ((3, "inconclusive"), (100, "equivalent")):
        hits = np.ones(people * 8, bool)
        assert probes(people).difference(hits, hits, margin=0.02)["verdict"] == verdict


def test_bins_count_alike_and_a_perfect_score_still_has_an_interval():
    sample = Probes(np.array([0, 1, 2, 0]), np.array([45, 45, 45, 90]), 3)
    found = sample.accuracies(np.array([True, True, True, False]))
    assert (found["mean"]["rank1"], found["mean"]["probes"]) == (0.5, 4)
    assert found["by_abs_yaw"]["45"]["low"] < 0.5 < found["by_abs_yaw"]["45"]["high"] == 1
