"""What a user might name in a study as `support.own_code:NAME`, and some mistakes."""

import torch
from torch import nn
from torch.nn.functional import cross_entropy, normalize

from poseface.methods.head import Head
from poseface.models.identity import ClassLoss, PairLoss
from poseface.training.terms import Term


class Contrastive(PairLoss):
    margin = 0.3  # The default of `loss_margin`.
    faces_a_person = 2

    def __call__(self, features, person):
        cosines = normalize(features) @ normalize(features).T
        same = person[:, None] == person
        return (1 - cosines).where(same, (cosines - self.margin).relu()).mean()


class Smoothed(ClassLoss):
    scale = 16

    def __call__(self, cosines, person):
        return cross_entropy(self.scale * cosines, person, label_smoothing=0.1)


class LearntBias(ClassLoss):
    def __init__(self, people, start=0.0):
        super().__init__()
        self.bias = nn.Parameter(torch.full((people,), start))

    def forward(self, cosines, person):
        return cross_entropy(16 * cosines + self.bias, person)


class LearntScale(PairLoss):
    scale = nn.Parameter(torch.tensor(5.0))

    def forward(self, features, person):
        cosines = normalize(features[::2]) @ normalize(features[1::2]).T
        return cross_entropy(self.scale * cosines, torch.arange(len(cosines)))


class YawError(nn.Module):
    def __init__(self, features, unit_deg=90):
        super().__init__()
        self.yaw, self.unit_deg = nn.Linear(features, 1), unit_deg

    def forward(self, embeddings, person, pose):
        return (self.yaw(embeddings)[:, 0] - pose[:, 0] / self.unit_deg).square().mean()


def length(embeddings, person, pose, power=2):
    return embeddings.norm(dim=1).pow(power).mean()


class Residual(Head):
    def __init__(self, start, hidden=16, pull=0.01):
        super().__init__()
        self.identity, self.pull = start.embedding(), pull
        self.residual = nn.Sequential(
            nn.Linear(start.features, hidden), nn.Tanh(), nn.Linear(hidden, start.embedding_size)
        )

    def forward(self, features):
        return self.identity(features) + self.residual(features)

    def loss(self, pairs):
        references, peers = self(pairs.references), self(pairs.peers)
        return {
            "identity": pairs.identity_loss(references, peers),
            "pair": Term(self.pull, (references - peers).square().sum(1).mean()),
        }


def noisy(images, deviation=0.1):
    return images + deviation * torch.randn_like(images)


class Dimmed(nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def forward(self, images):
        return images * self.factor


def small_net(side_px, features=32):
    return nn.Sequential(nn.Flatten(), nn.Linear(3 * side_px**2, features))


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


def cropped(images):
    return images[..., 1:]


def no_optimiser(parameters, lr):
    return lr


class Unnamed(Residual):
    def loss(self, pairs):
        return super().loss(pairs)["identity"]


def failing(*arguments, **keywords):
    return torch.zeros(2) @ torch.zeros(3)


class FailingLoss(ClassLoss):
    forward = failing


class FailingHead(Residual):
    loss = failing
