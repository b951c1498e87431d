"""Two real processes on gloo against one."""

import pytest
import torch

from poseface.location import Location
from poseface.stages.artefacts import FeatureCache
from support.two_workers import FIRST, SECOND, first_stages, work


@pytest.fixture(scope="module")
def ran(heads, tmp_path_factory):
    folder = Location.of(tmp_path_factory.mktemp("workers"))
    work(0, 1, heads, folder, firsts := first_stages(heads, folder))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        torch.multiprocessing.spawn(work, (2, heads, folder, firsts), nprocs=2)
    return folder


@pytest.mark.parametrize("stage", [*FIRST, *SECOND])
@pytest.mark.parametrize("rank", [0, 1])
def test_two_workers_have_the_gradients_and_losses_of_one(ran, stage, rank):
    expected, alone = torch.load(f"{ran}/0-of-1.pt")[stage]
    gradients, together = torch.load(f"{ran}/{rank}-of-2.pt")[stage]
    for gradient, reference in zip(gradients, expected, strict=True):
        assert (gradient - reference).norm() <= 1e-4 * reference.norm()
    assert together[-1]["loss"] == pytest.approx(alone[-1]["loss"], rel=1e-3)


def test_two_workers_cache_the_features_of_one(ran):
    alone, together = (FeatureCache(ran / f"{count}/features").read() for count in (1, 2))
    assert together.labels == alone.labels
    torch.testing.assert_close(together.views, alone.views)


def test_two_workers_continue_from_the_checkpoint_of_one(ran):
    alone, together = (torch.load(f"{ran}/0-of-{count}.pt")["resumed"] for count in (1, 2))
    assert together[:2] == alone
    assert len(together) == 3
