import pytest
from hypothesis import given
from hypothesis import strategies as st

from poseface.errors import InputError
from posetune.execution.cluster import Cluster
from posetune.study.resources import Resources


def shape(allocation):
    return allocation.concurrency, allocation.workers, allocation.cpus, allocation.gpus


def test_cores_are_shared_out_among_what_can_run():
    laptop = Cluster(((12, 0),), Resources())
    assert shape(laptop.for_embedding(jobs=6)) == (6, 1, 2, 0)
    assert shape(laptop.for_reconstruction(jobs=48)) == (12, 1, 1, 0)
    assert shape(Cluster(((12, 0),), Resources(concurrency=1)).for_embedding(6)) == (1, 1, 12, 0)


def test_gpus_are_used_and_small_trials_share_them():
    cluster = Cluster(((4, 0), (16, 2), (16, 2)), Resources(embedding={"workers": 2}))
    assert shape(cluster.for_embedding(jobs=6)) == (2, 2, 8, 1)
    assert shape(cluster.for_reconstruction(jobs=48)) == (16, 1, 2, 0.25)


@given(
    st.lists(st.tuples(st.integers(1, 16), st.integers(0, 4)), min_size=1, max_size=4),
    st.integers(1, 4),
    st.integers(1, 50),
)
def test_whatever_starts_together_fits_together(nodes, workers, jobs):
    try:
        given = Cluster(tuple(nodes), Resources(embedding={"workers": workers})).for_both(jobs)
    except InputError:
        assert sum(min(node) if any(g for _, g in nodes) else node[0] for node in nodes) < workers
        return
    placed = 0
    for cpus, gpus in nodes:
        while cpus >= given.cpus and gpus >= given.gpus:
            cpus, gpus, placed = cpus - given.cpus, gpus - given.gpus, placed + 1
    assert 1 <= given.concurrency * given.workers <= placed


def test_a_worker_cannot_span_nodes():
    with pytest.raises(InputError, match=r"1 × \(6 CPUs .* There are 8 CPUs .* room for 0"):
        Cluster(((4, 0), (4, 0)), Resources(embedding={"cpus": 6})).check()
