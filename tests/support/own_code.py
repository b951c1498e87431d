"""What a user might name in a study as `support.own_code:NAME`, and some mistakes."""

from torch import nn
from torch.nn.functional import normalize

from poseface.models.identity import ClassLoss, PairLoss


class Contrastive(PairLoss):
    margin = 0.3  # The default of `loss_margin`.
    faces_a_person = 2

    def __call__(self, features, person):
        cosines = normalize(features) @ normalize(features).T
        same = person[:, None] == person
        return (1 - cosines).where(same, (cosines - self.margin).relu()).mean()


def small_net(side_px):
    return nn.Sequential(nn.Flatten(), nn.Linear(3 * side_px**2, 32))


def feature_map(side_px):
    return nn.Conv2d(3, 4, 3)


def no_module(side_px):
    return "resnet"


def no_argument():
    return nn.Flatten()


class Unreduced(ClassLoss):
    def __call__(self, cosines, person):
        return -cosines.gather(1, person[:, None])


class Detached(ClassLoss):
    def __call__(self, cosines, person):
        return cosines.detach().mean()


class Unfinished(PairLoss):
    pass
