import json

import numpy as np
import pytest
from scipy import stats

from poseface.evaluation.seed_statistics import accuracies_over_seeds, compare
from support import ablations
from support.ablations import CASES, probes


def random_hits(seeds, people, chance=0.6):
    return np.random.default_rng(0).random((2, seeds, people * 8)) < chance


@pytest.mark.parametrize("people", [12, 16, 100])
@pytest.mark.parametrize("seed_effect", [0, 0.25, 0.6])
def test_about_one_interval_in_twenty_excludes_a_true_zero(people, seed_effect):
    rate = np.mean([ablations.false_alarms(200, people, case, seed_effect) for case in CASES])
    assert 0.025 <= rate <= 0.07


def test_an_interval_over_people_alone_would_mistake_seeds_for_effects():
    assert ablations.false_alarms_by_people_alone(200, 100, CASES[1], 0.25) > 0.4


def test_verdicts_hold_for_a_whole_family():
    assert ablations.false_families(400, 16, CASES[3], 0.25) <= 0.07


@pytest.mark.parametrize("people", [12, 16, 100])
def test_a_planted_effect_is_found(people):
    assert ablations.losses_found(200, people, CASES[2], 0.1, loss=0.2) >= 0.8


@pytest.mark.parametrize(("people", "seed_effect"), [(12, 0), (16, 0.25), (100, 0.6)])
def test_accuracy_intervals_hold_their_level(people, seed_effect):
    missed = [ablations.missed_accuracies(100, people, case, seed_effect) for case in CASES]
    assert np.mean(missed) <= 0.07


@pytest.mark.parametrize("repeats", [1, 3])
def test_one_seed_or_copies_of_it_give_the_interval_over_people(repeats):
    (hits, baseline), sample = random_hits(1, 12).repeat(repeats, axis=1), probes(12)
    found, accuracy = compare(sample, hits, baseline, 0.02), accuracies_over_seeds(sample, hits)
    for ours, plain in (
        (found, sample.difference(hits[0], baseline[0], 0.02)),
        (accuracy["mean"], sample.accuracy(hits[0])),
        (accuracy["by_abs_yaw"]["90"], sample.accuracies(hits[0])["by_abs_yaw"]["90"]),
    ):
        assert {key: ours[key] for key in plain} == pytest.approx(plain)
        assert ours["over"] == ("people" if repeats == 1 else "people and seeds")
    json.dumps([found, accuracy], allow_nan=False)


def test_where_people_differ_most_the_variance_is_that_of_a_two_way_anova():
    hits, baseline = random_hits(3, 100, np.repeat(np.random.default_rng(1).random(100), 8))
    baseline = baseline[:, ::-1]
    table = (hits.astype(float) - baseline).reshape(3, 100, 8).mean(axis=2)
    by_person, by_seed = table.mean(axis=0), table.mean(axis=1)
    residual = ((table - by_person - by_seed[:, None] + table.mean()) ** 2).sum() / (99 * 2)
    variance = (3 * by_person.var(ddof=1) + 100 * by_seed.var(ddof=1) - residual) / 300
    found = compare(probes(100), hits, baseline, 0.02)
    half = stats.t.ppf(0.975, 99) * np.sqrt(variance)
    assert found["high"] - found["gain"] == pytest.approx(half, rel=1e-3)
    assert found["by_seed"] == pytest.approx(by_seed)


def test_where_seeds_differ_most_it_is_the_t_test_over_seeds():
    hits, baseline = random_hits(3, 100, np.array([[0.7, 0.8, 0.75], [0.6, 0.6, 0.6]])[..., None])
    test = stats.ttest_rel(hits.mean(axis=1), baseline.mean(axis=1))
    found = compare(probes(100), hits, baseline, 0.02, comparisons=4)
    assert (found["low"], found["high"]) == pytest.approx(test.confidence_interval())
    family = test.confidence_interval(1 - 0.05 / 4)
    assert (found["family_low"], found["family_high"]) == pytest.approx(family)
    assert (found["p"], found["family_p"]) == pytest.approx((test.pvalue, 4 * test.pvalue))


def test_p_values_agree_with_intervals_and_verdicts():
    verdicts = set()
    for sample, (baseline, hits) in ablations.ablations(200, 16, CASES[2], 0.1, gains=[0.1]):
        found = compare(sample, hits, baseline, 0.02, comparisons=3)
        assert (found["p"] < 0.05) == ablations.excludes(found, 0)
        assert (found["family_p"] < 0.05) == (found["verdict"] == "better")
        verdicts.add((found["low"] > 0, found["verdict"]))
    assert verdicts == {(True, "better"), (True, "inconclusive"), (False, "inconclusive")}


@pytest.mark.parametrize(
    ("people", "verdict"), [(1, "inconclusive"), (12, "inconclusive"), (100, "equivalent")]
)
def test_agreement_is_equivalence_only_with_enough_probes(people, verdict):
    hits = np.ones((3, people * 8), bool)
    found = compare(probes(people), hits, hits, 0.02, comparisons=6)
    assert (found["verdict"], found["p"]) == (verdict, 1)


def test_seeds_that_do_not_pair_are_refused():
    hits, baseline = random_hits(3, 12)
    with pytest.raises(ValueError, match="do not pair"):
        compare(probes(12), hits, baseline[:1], 0.02)
    with pytest.raises(ValueError, match=r"\[seeds, 96\]"):
        accuracies_over_seeds(probes(12), hits[:0])
