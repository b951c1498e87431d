"""Each loss against its equation, written out one number at a time."""

import math

import pytest
import torch
from poseface.models.embedding import EmbeddingNet, Predictions
from poseface.models.losses import build_loss, embedding_terms, pair_term, reconstruction_terms
from poseface.models.reconstruction import ReconstructionNet

from poseface.models.settings import LossSettings
from poseface.training.worker import Worker

SOFTMAX, ALONE = build_loss(LossSettings()), Worker().gather


def cross_entropy(logits, person):
    return -math.log(math.exp(logits[person]) / sum(map(math.exp, logits)))


def squared_norm(values, targets):
    return sum((v - t) ** 2 for v, t in zip(values, targets, strict=True) if not math.isnan(t))


def test_equation_2():
    torch.manual_seed(0)
    predicted = Predictions(None, torch.randn(5, 4), torch.randn(5, 7), torch.randn(5, 136))
    person, pose, landmarks = torch.randint(4, (5,)), torch.randn(5, 7), torch.randn(5, 136)
    pose[:, 2:] = pose[3, 0] = landmarks[1] = torch.nan
    expected = dict.fromkeys(("identity", "pose", "landmarks"), 0.0)
    for i in range(5):
        expected["identity"] += cross_entropy(predicted.scores[i].tolist(), person[i]) / 5
        expected["pose"] += squared_norm(predicted.pose[i].tolist(), pose[i].tolist()) / 5
        expected["landmarks"] += (
            squared_norm(predicted.landmarks[i].tolist(), landmarks[i].tolist()) / 5
        )
    terms = embedding_terms(predicted, person, pose, landmarks, SOFTMAX, ALONE)
    assert {name: term.item() for name, term in terms.items()} == pytest.approx(expected, rel=1e-5)


def test_an_unknown_target_has_no_gradient():
    pose = torch.randn(2, 7, requires_grad=True)
    target = torch.full((2, 7), torch.nan).index_fill(1, torch.tensor(0), 1.0)
    predicted = Predictions(None, torch.zeros(2, 2), pose, torch.zeros(2, 136))
    targets = torch.tensor([0, 1]), target, torch.zeros(2, 136)
    embedding_terms(predicted, *targets, SOFTMAX, ALONE)["pose"].backward()
    assert pose.grad[:, 0].ne(0).all()
    assert pose.grad[:, 1:].eq(0).all()


@torch.no_grad()
def test_equation_3_for_folds_with_different_numbers_of_people():
    torch.manual_seed(0)
    folds = [EmbeddingNet(torch.nn.Identity(), 8, people) for people in (3, 5)]
    stacked = ReconstructionNet([fold.state_dict() for fold in folds], SOFTMAX)
    reference, peer, person = (
        torch.randn(2, 4, 512),
        torch.randn(2, 4, 512),
        torch.randint(3, (2, 4)),
    )
    which = torch.tensor([[0, 2, 0, 1], [3, 3, 3, 1]])
    made = stacked(reference, peer, which)
    terms = reconstruction_terms(made, person, stacked.people, SOFTMAX, ALONE)
    terms["pair"] = pair_term(made)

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
        assert {name: term[f].item() for name, term in terms.items()} == pytest.approx(
            expected, rel=1e-5
        )
