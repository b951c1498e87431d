import pytest
import timm
import torch

from poseface.training.loop import with_shared_batch_norm
from poseface.training.worker import Worker
from support.stages import embed


@pytest.mark.parametrize("damage", ["cut short", "one bit"])
def test_a_damaged_checkpoint_is_passed_over(heads, folder, damage):
    worker = Worker(checkpoint=folder / "checkpoint", checkpoint_every_s=0)
    embed(folder / "first", heads, worker, epochs=1)
    saved = bytearray(worker.checkpoint.read_bytes())
    saved[len(saved) // 5] ^= 64
    worker.checkpoint.write_bytes(saved[: len(saved) // 2] if damage == "cut short" else saved)
    seen = []
    resumed = Worker(checkpoint=worker.checkpoint, report=lambda history: seen.append(len(history)))
    assert embed(folder / "second", heads, resumed) == embed(folder / "whole", heads)
    assert seen == [2, 3]


@pytest.mark.parametrize("name", ["mobilenetv2_050", "test_efficientnet", "test_resnet"])
@torch.no_grad()
def test_sharing_batch_norm_among_gpus_leaves_the_network_as_it_is(name):
    net = timm.create_model(name, num_classes=0).eval()
    expected = net(images := torch.randn(2, 3, 32, 32))
    shared = with_shared_batch_norm(net)
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in shared.modules())
    torch.testing.assert_close(shared(images), expected, atol=0, rtol=1e-5)
