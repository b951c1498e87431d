import pytest

from poseface.stages.worker import Worker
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
