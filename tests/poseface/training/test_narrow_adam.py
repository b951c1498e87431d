import copy

import torch
from torch import nn

from poseface.training.narrow_adam import NarrowAdam


def test_it_steps_as_torchs_adam_and_rounds_as_torch_does():
    torch.manual_seed(0)
    net = nn.Linear(37, 11)
    net.bias.requires_grad_(False)
    plain = copy.deepcopy(net)
    ours, theirs = NarrowAdam(net), torch.optim.Adam(plain.parameters())
    for step in range(20):
        ours.narrow.weight.grad = (torch.randn(11, 37) * 10.0 ** (step % 9 - 6)).bfloat16()
        plain.weight.grad = ours.narrow.weight.grad.float()
        ours.step()
        theirs.step()
        assert torch.equal(ours.narrow.weight, net.weight.bfloat16())
    torch.testing.assert_close(net.state_dict(), plain.state_dict(), atol=1e-7, rtol=0)
    torch.testing.assert_close(ours.state_dict()["state"], theirs.state_dict()["state"])
