"""Each loss against its equation, written out one number at a time."""

import math

import pytest
import torch
from torch.nn.utils.rnn import pad_sequence

from poseface.methods.embedding import EmbeddingSettings
from poseface.methods.embedding.network import EmbeddingNet
from poseface.methods.network import Backbone, Targets
from poseface.methods.reconstruction import ReconstructionSettings
from poseface.models.identity import ClassLoss, build_loss
from poseface.models.identity_losses import NAMES
from poseface.models.settings import BackboneSettings, LossSettings
from poseface.stages.folds import Folds, Training
from poseface.stages.second_stage import HeadTraining
from poseface.training.worker import Worker

SOFTMAX, ALONE = build_loss(LossSettings(), 256, 4), Worker().gather


def embedding_net(people):
    backbone = Backbone(torch.nn.Identity(), 8, BackboneSettings())
    return EmbeddingNet(backbone, people, EmbeddingSettings(), seed=0)


def second_stage_of(nets, **settings):
    """Its objective, with one fold after each of these first stages."""
    folds = Folds([Training(net.handover(), None, None, None) for net in nets])
    objective = HeadTraining(folds, ReconstructionSettings(**settings), 0, Worker()).net
    assert objective.is_stacked
    return objective


def cross_entropy(logits, person):
    return -math.log(math.exp(logits[person]) / sum(map(math.exp, logits)))


def squared_norm(values, targets):
    return sum((v - t) ** 2 for v, t in zip(values, targets, strict=True) if not math.isnan(t))


def test_equation_2():
    torch.manual_seed(0)
    net, rich = embedding_net(people=4), torch.randn(5, 512)
    scores, non_identity = net.classifier(net.identity(rich)), net.non_identity(rich)
    poses, points = net.pose(non_identity), net.landmarks(non_identity)
    person, pose, landmarks = torch.randint(4, (5,)), torch.randn(5, 7), torch.randn(5, 136)
    pose[:, 2:] = pose[3, 0] = landmarks[1] = torch.nan
    expected = dict.fromkeys(("identity", "pose", "landmarks"), 0.0)
    for i in range(5):
        expected["identity"] += cross_entropy(scores[i].tolist(), person[i]) / 5
        expected["pose"] += squared_norm(poses[i].tolist(), pose[i].tolist()) / 5
        expected["landmarks"] += squared_norm(points[i].tolist(), landmarks[i].tolist()) / 5
    terms = net.loss(rich, net.embed(rich), Targets(person, pose, landmarks, SOFTMAX, ALONE))
    assert {name: term.value.item() for name, term in terms.items()} == pytest.approx(
        expected, rel=1e-5
    )


def test_an_unknown_target_has_no_gradient():
    net, rich = embedding_net(people=2), torch.randn(2, 512)
    target = torch.full((2, 7), torch.nan).index_fill(1, torch.tensor(0), 1.0)
    targets = Targets(torch.tensor([0, 1]), target, torch.zeros(2, 136), SOFTMAX, ALONE)
    net.loss(rich, net.embed(rich), targets)["pose"].value.backward()
    assert net.pose.weight.grad[0].ne(0).all()
    assert net.pose.weight.grad[1:].eq(0).all()


@torch.no_grad()
def test_equation_3_for_folds_with_different_numbers_of_people():
    torch.manual_seed(0)
    folds = [embedding_net(people) for people in (3, 5)]
    stacked = second_stage_of(folds, loss="softmax", gamma_pair=1)
    reference, peer, person = (
        torch.randn(2, 4, 512),
        torch.randn(2, 4, 512),
        torch.randint(3, (2, 4)),
    )
    which = torch.tensor([[0, 2, 0, 1], [3, 3, 3, 1]])
    classifier = pad_sequence([net.classifier.weight.detach() for net in folds], True).mT
    terms = stacked(reference, which, peer, person, person, *torch.zeros(2, 2, 4, 3), classifier)

    for f, net in enumerate(folds):
        weights = stacked.weights_of(f)

        def g(identity, non_identity, w=weights):
            hidden = (
                w["decoder.0.weight"] @ torch.cat([identity, non_identity]) + w["decoder.0.bias"]
            )
            return (w["decoder.2.weight"] @ hidden.relu() + w["decoder.2.bias"]).tolist()

        expected = dict.fromkeys(("identity", "self", "cross", "pair"), 0.0)
        for e1r, e2r, y in zip(reference[f, which[f]], peer[f], person[f], strict=True):
            e1i, e2i, e1n = net.identity(e1r), net.identity(e2r), net.non_identity(e1r)
            expected["identity"] += cross_entropy(net.classifier(e1i).tolist(), y) / 4
            expected["self"] += squared_norm(g(e1i, e1n), e1r.tolist()) / 4
            expected["pair"] += squared_norm(e1i.tolist(), e2i.tolist()) / 4
            expected["cross"] += squared_norm(g(e2i, e1n), e1r.tolist()) / 4
        assert {name: term.value[f].item() for name, term in terms.items()} == pytest.approx(
            expected, rel=1e-5
        )


@pytest.mark.parametrize("name", NAMES)
def test_stacked_folds_have_the_loss_of_each_alone(name):
    torch.manual_seed(0)
    folds = [embedding_net(people) for people in (3, 5)]
    stacked = second_stage_of(folds, loss=name, gamma_self=0, gamma_cross=0)
    (reference, peer), person = torch.randn(2, 2, 6, 512), torch.randint(3, (2, 6))
    which, poses = torch.arange(6).expand(2, -1), torch.zeros(2, 2, 6, 3)
    classifier = pad_sequence([net.classifier.weight.detach() for net in folds], True).mT
    together = stacked(reference, which, peer, person, person, *poses, classifier)["identity"].value
    together.sum().backward()
    gradients = stacked.groups[0].head.identity.weight.grad
    loss = build_loss(LossSettings(loss=name), 256, 3)
    for f, net in enumerate(folds):
        if isinstance(loss, ClassLoss):
            scores = loss.scores(net.identity(reference[f]), net.classifier.weight)
            alone = loss.checked(scores, person[f])
        else:
            rich = torch.stack([peer[f], reference[f]], 1).flatten(0, 1)
            alone = loss.checked(net.identity(rich), person[f].repeat_interleave(2))
        alone.backward()
        torch.testing.assert_close(together[f], alone)
        torch.testing.assert_close(gradients[f].T, net.identity.weight.grad)
