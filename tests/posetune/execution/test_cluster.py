import pytest
from hypothesis import given
from hypothesis import strategies as st

from poseface.errors import InputError
from posetune.execution.cluster import Capacity, Cluster
from posetune.study.resources import Resources
from posetune.study.sizing import Need, Needs
from support import sizing
from support.needs import ROOT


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


NEEDS = Needs(Need(host=3, device=5, scratch=10), Need(host=1, device=6), 2, tables=20, stages=30)


def test_concurrency_and_gpu_shares_follow_from_memory():
    cluster = Cluster(((16, 0),) * 2, Resources(), found=Capacity(memory_gb=20), needs=NEEDS)
    assert shape(cluster.for_embedding(jobs=48)) == (4, 1, 8, 0)  # 8 GB each, so two a node.
    assert cluster.peaks(48, 48)["memory_gb"] == 16
    gpus = Cluster(((16, 1),), Resources(gpu_memory_gb=16), found=Capacity(64, 80), needs=NEEDS)
    assert shape(gpus.for_reconstruction(jobs=48)) == (2, 1, 8, 0.5)


@pytest.mark.parametrize(
    ("capacity", "arithmetic"),
    [
        (Capacity(memory_gb=4), r"1 × 4.5 GB of memory.* has 4.0 GB.*resources.memory_gb"),
        (Capacity(gpu_memory_gb=5), r"1 × 5.7 GB of GPU memory.*batch_size"),
        (Capacity(disk_gb=55), r"1 × 10.0 GB of disk, plus 50.0 GB .* which is 60.0 GB"),
    ],
)
def test_a_study_that_cannot_fit_is_refused_with_the_arithmetic(capacity, arithmetic):
    with pytest.raises(InputError, match=arithmetic):
        Cluster(((8, 1),), Resources(), found=capacity, needs=NEEDS).check()


def test_every_shipped_study_fits_the_gpu_manifests_as_the_guide_says(tmp_path):
    guide = (ROOT / "docs/cluster.md").read_text(encoding="utf-8")
    assert sizing.table(tmp_path) in guide, "Run: PYTHONPATH=tests python -m support.sizing"
