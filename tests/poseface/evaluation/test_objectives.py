import numpy as np
import pytest
from sklearn.metrics import roc_curve

from poseface.data.splits import SplitSettings, outer_folds, split_people
from poseface.evaluation.lineup import Lineup
from poseface.evaluation.objectives import Matched
from poseface.evaluation.power import DISAGREEMENT, detectable_gain, people_to_confirm
from poseface.evaluation.statistics import Probes, jackknife_difference

PROBES = 6


def faces(random, people, spread):
    """[people, a gallery face and then the probes, features]. Each feature has its own noise."""
    identity = random.normal(size=(people, 1, len(spread)))
    noise = random.normal(size=(people, 1 + PROBES, len(spread))) * spread
    return (identity + noise * random.uniform(0.5, 1.5, (people, 1, 1))).astype(np.float32)


def matched(own):
    rows = np.arange(own.shape[0] * own.shape[1]).reshape(own.shape[:2])
    bins = np.tile([45, 90], len(own) * PROBES // 2)
    lineup = Lineup(rows[:, 0], rows[:, 1:].ravel(), rows.ravel() // own.shape[1], bins)
    return Matched.of(own.reshape(rows.size, -1), lineup)


def test_each_objective_is_what_an_independent_count_gives():
    own = faces(np.random.default_rng(0), 40, np.ones(12))
    unit = own / np.linalg.norm(own, axis=-1, keepdims=True)
    cosines = unit[:, 1:] @ unit[:, 0].T
    same = np.broadcast_to(np.eye(40, dtype=bool)[:, None], cosines.shape)
    hits = cosines.argmax(-1) == np.arange(40)[:, None]
    false, true, _ = roc_curve(same.ravel(), cosines.ravel(), drop_intermediate=False)
    measure = matched(own).measure
    assert measure("rank1") == pytest.approx(hits.mean())
    assert measure("worst_yaw") == pytest.approx(min(hits[:, ::2].mean(), hits[:, 1::2].mean()))
    assert measure("tar@far=0.01") == pytest.approx(true[false <= 0.01].max())
    best = (true + 1 - false).max() / 2  # Thresholds that were chosen on other people do less well.
    assert best - 0.04 < measure("pair_accuracy") <= best + 0.005


@pytest.mark.parametrize("objective", ["worst_yaw", "tar@far=0.01", "pair_accuracy"])
def test_the_jackknife_interval_holds_its_level(objective):
    random, weights, found = np.random.default_rng(0), np.repeat([0.5, 1], 6).astype("f4"), []
    for _ in range(120):
        own = faces(random, 20, np.repeat([1.5, 0.7], 6))
        sides = [
            [each.measure(objective) for each in (side, *side.panels(30, inverted=True))]
            for side in (matched(own * weights), matched(own))
        ]
        found.append(jackknife_difference([sides], 20 * PROBES, 0.02))
    truth = np.mean([each["gain"] for each in found])
    assert np.mean([each["low"] <= truth <= each["high"] for each in found]) >= 0.91


@pytest.mark.parametrize("people", [20, 78])
def test_outer_cross_validation_tests_everyone_once_and_its_interval_holds_its_level(people):
    """Each fold learns feature weights, and picks their strength, on its own development people."""
    random, spread, settings = (
        np.random.default_rng(0),
        np.repeat([1.6, 0.7], 6),
        SplitSettings(folds=2),
    )
    names, folds = [str(n) for n in range(people)], range(outer_folds(people, settings))
    splits = [split_people(names, names, settings, 0, outer_fold=fold) for fold in folds]
    assert sorted(name for split in splits for name in split.test) == sorted(names)

    def hits(groups, weights):
        """[..., people, faces, features] in galleries of that many people."""
        unit = groups * weights / np.linalg.norm(groups * weights, axis=-1, keepdims=True)
        cosines = np.einsum(
            "...ipf,...gf->...ipg", unit[..., 1:, :], unit[..., 0, :], optimize=True
        )
        return cosines.argmax(-1) == np.arange(groups.shape[-3])[:, None]

    strangers, covered = faces(random, 1600, spread), []
    for _ in range(150):
        everyone, own, start, truth = faces(random, people, spread), [], [], []
        for split in splits:
            seen, tested = (everyone[[*map(int, part)]] for part in (split.development, split.test))
            candidates = [seen.var(1).mean(0) ** -power for power in (0, 0.25, 0.5, 1, 2)]
            weights = max(candidates, key=lambda each: hits(seen, each).mean())
            own, start = [*own, hits(tested, weights)], [*start, hits(tested, 1)]
            groups = strangers[: 1600 // len(tested) * len(tested)].reshape(-1, *tested.shape)
            truth.append(hits(groups, weights).mean() - hits(groups, 1).mean())
        probes = Probes(np.arange(people).repeat(PROBES), np.zeros(people * PROBES, int), 0)
        found = probes.difference(np.concatenate(own).ravel(), np.concatenate(start).ravel(), 0.02)
        covered.append(found["low"] <= np.mean(truth) <= found["high"])
    print(f"coverage with {people} people: {np.mean(covered):.3f}")
    assert np.mean(covered) >= 0.91


@pytest.mark.parametrize("people", [16, 100])
def test_the_detectable_gain_is_confirmed_at_least_four_times_in_five(people):
    random, gain = np.random.default_rng(0), detectable_gain(people, people * 8)
    probes, verdicts = Probes(np.arange(people).repeat(8), np.zeros(people * 8, int), people), []
    chances = np.array([DISAGREEMENT - gain, 2 - 2 * DISAGREEMENT, DISAGREEMENT + gain]) / 2
    for _ in range(400):
        own, shared = (random.choice([-1, 0, 1], (people, n), p=chances) for n in (8, 1))
        change = np.where(random.random((people, 8)) < 0.05**0.5, shared, own).ravel()
        verdicts.append(probes.difference(change > 0, change < 0, 0.02)["verdict"])
    assert 0.77 < verdicts.count("better") / len(verdicts) < 0.95


def test_the_people_that_would_settle_a_loss_do():
    def loss(people):
        right = np.ones(people * 5, bool)
        probes = Probes(np.arange(people).repeat(5), np.zeros(people * 5, int), people)
        return probes.difference(right, right, 0.02)

    needed = people_to_confirm(loss(24), 24, 120, 0.02)
    assert loss(needed - 1)["low"] < -0.02 <= loss(needed)["low"]
