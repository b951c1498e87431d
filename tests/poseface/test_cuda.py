"""Every method and stage, on a simulated CUDA device."""

import json
import os
import sys

import pytest

from support.needs import ROOT
from support.processes import finish


@pytest.mark.parametrize(
    ("generation", "free_bytes", "narrow"),
    [(8, 2**34, "torch.bfloat16"), (7, 1000, "torch.float16")],
    ids=["bfloat16, held on the device", "float16, streamed from the host"],
)
def test_it_gives_what_the_cpu_does_and_a_misplaced_tensor_is_caught(
    heads, tmp_path, generation, free_bytes, narrow
):
    path = os.pathsep.join(str(ROOT / each) for each in ("trainables", "platform", "tests"))
    command = [sys.executable, "-m", "support.on_cuda", heads, tmp_path, generation, free_bytes]
    found = json.loads(finish(command, env={"PYTHONPATH": path}).stdout)
    assert "two devices" in found.pop("planted")
    assert found.pop("self test") is None
    recogniser = found.pop("recogniser")
    assert recogniser["products"] == ["torch.float32"]
    assert recogniser["cuda"] == pytest.approx(recogniser["cpu"], rel=1e-4)
    for name, case in found.items():
        assert narrow in case["products"], name
        # In float16, the loss scaler skips the first steps, until it has found its scale.
        tolerance = 0.2 if generation == 7 else 0.05
        assert case["cuda"] == pytest.approx(case["cpu"], rel=tolerance), name
