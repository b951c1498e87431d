"""Where the training loops are timed: on a GPU if there is one. None of this needs Ray."""

from functools import cache
from statistics import median

import torch

from benchmarks.harness import TINY, timed
from poseface.training.precision import training_dtype

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
ON_GPU = DEVICE.type == "cuda"


@cache
def matmul_gflops():
    """Of the whole device, in the precision that posetune chooses for it."""
    side = 64 if TINY else 8192 if ON_GPU else 2048
    matrix = torch.randn(side, side, device=DEVICE, dtype=training_dtype("auto", DEVICE))
    seconds = median(timed(lambda: (matrix @ matrix)[0, 0].item())[0] for _ in range(21))
    return 2 * side**3 / seconds / 1e9


def print_share_of_matmul(title, gflops):
    print(f"  {title}: {gflops:,.0f} GFLOP/s, of {matmul_gflops():,.0f} in a large matrix product")
