from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from poseface.evaluation.pose_sets import counting, search
from poseface.evaluation.pose_sets.counting import Counter, hits_of, keys_of
from poseface.evaluation.pose_sets.gallery import best_matches
from poseface.evaluation.pose_sets.search import BestSets, Problem
from support.galleries import plain_hits, tied_faces

YAWS = [0, -45, 45, 90, -90]
NOBODY, FIRST = frozenset(), frozenset({0})


def listing(blocks):
    return {b.members(n): b.hits[:, n].tolist() for b in blocks for n in range(len(b.sizes))}


def random_keys(random, poses, probes):
    """Each probe is likelier to be right under poses near its own."""
    near = np.abs(np.linspace(0, 1, poses)[:, None] - random.random(probes))
    return keys_of(random.normal(1.5 - 3 * near), random.normal(size=(poses, probes)))


@given(st.integers(0, 2**32), st.integers(1, 14), st.booleans(), st.sampled_from([2, 15]))
def test_every_way_of_counting_equals_plain_matching(seed, faces, mirrors, low_bits):
    """With so few faces, people miss poses and some poses are empty."""
    random = np.random.default_rng(seed)
    gallery, probes = tied_faces(random, faces, 3, YAWS), tied_faces(random, 9, 3, YAWS)
    pose = np.array([YAWS.index(yaw) for yaw in gallery.angles.yaw_deg])
    keys = keys_of(*best_matches(gallery, pose, 5, probes, mirrors))
    cell = random.integers(3, size=9)
    plain = {}
    for members in (each for size in range(6) for each in combinations(range(5), size)):
        hits = plain_hits(gallery, np.isin(pose, members), probes, mirrors)
        assert (hits_of(keys, members) == hits).all()
        plain[members] = np.bincount(cell, hits, 3).tolist()

    counter = Counter(keys, np.ones(5, int), cell, 3)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counting, "_LOW_BITS", low_bits)
        assert listing(counter.every_set()) == plain
    assert listing(counter.sets_up_to(5)) == plain
    for drop, add, count in ((True, False, 3), (False, True, 2), (True, True, 6)):
        near = listing([counter.neighbours((0, 2, 3), drop, add)])
        assert len(near) == count
        assert near.items() <= plain.items()


def test_two_people_with_the_same_photo_tie_wherever_they_are_in_the_gallery():
    random = np.random.default_rng(0)
    gallery = tied_faces(random, 203, 1, [0])
    views = np.repeat(random.normal(size=(1, 1, 512)).astype(np.float32), 203, axis=1)
    gallery = gallery.of(np.arange(203), gallery.angles, views)
    noisy = views + random.normal(size=views.shape).astype(np.float32)
    probes = gallery.of(gallery.person, gallery.angles, noisy)
    own, other = best_matches(gallery, np.zeros(203, int), 1, probes, mirrors=False)
    assert not (own > other).any()


@given(st.integers(0, 2**32), st.booleans(), st.integers(1, 7))
def test_the_best_set_at_each_cost_is_that_of_a_plain_search(seed, worst, max_size):
    random = np.random.default_rng(seed)
    keys, costs = random_keys(random, 7, 40), random.integers(1, 4, 7)
    group, bins = np.arange(40) % 3, random.integers(4, size=40)
    problem = Problem(keys, costs, group, bins if worst else None, max_size)
    best = BestSets(problem, [NOBODY, FIRST], FIRST)

    def worth(members):
        hits = hits_of(keys, members)[group > 0]
        own = bins[group > 0]
        rates = [hits[own == each].mean() for each in set(own) - {0}]
        return (min(rates) if worst else 0, hits.mean())

    sets = [each for size in range(max_size + 1) for each in combinations(range(7), size)]
    assert best.costs(FIRST, improving=False) == sorted({costs[list(s)].sum() for s in sets})
    for cost in best.costs(FIRST, improving=False):
        ranked = sorted((worth(s) for s in sets if costs[list(s)].sum() == cost), reverse=True)
        assert worth(best.best(FIRST, cost, or_cheaper=False)) == ranked[0]
        assert list(map(worth, best.rivals(cost, 3))) == ranked[:3]
        assert best.is_exact(cost)


def test_beyond_the_limit_the_heuristic_is_marked_and_comes_close(monkeypatch):
    keys = random_keys(np.random.default_rng(0), 18, 1000)
    problem = Problem(keys, np.ones(18, int), np.zeros(1000, int), None, 18)
    exact = BestSets(problem, [NOBODY], NOBODY)
    monkeypatch.setattr(search, "EXACT_POSES", 10)
    rough = BestSets(problem, [NOBODY], NOBODY)
    assert [size for size in range(1, 19) if rough.is_exact(size)] == [1, 2, 3, 4, 18]
    for size in range(1, 19):
        theirs, ours = (hits_of(keys, b.best(NOBODY, size, False)).mean() for b in (exact, rough))
        assert theirs - (0 if size <= 4 else 0.005) <= ours <= theirs


def test_a_choice_never_depends_on_the_group_that_it_leaves_out(monkeypatch):
    monkeypatch.setattr(search, "EXACT_POSES", 5)
    random, group = np.random.default_rng(1), np.arange(60) % 3
    keys, chosen = random_keys(random, 10, 60), []
    for _ in range(2):
        keys[:, group == 0] = random_keys(random, 10, 20)
        best = BestSets(Problem(keys, np.ones(10, int), group, None, 10), [NOBODY, FIRST], NOBODY)
        chosen.append([[best.best(w, n, False) for n in range(11)] for w in (NOBODY, FIRST)])
    assert chosen[0][0] != chosen[1][0]
    assert chosen[0][1] == chosen[1][1]


def test_a_lead_within_rounding_is_a_tie_even_across_poses():
    own = np.array([[0.5000003, 0.50001], [0, 0]], np.float32)
    other = np.array([[0, 0], [0.5, 0.5]], np.float32)
    assert hits_of(keys_of(own, other), [0, 1]).tolist() == [False, True]
