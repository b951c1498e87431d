"""The identity losses against pytorch-metric-learning, and what every registered one must do."""

import math
import shutil

import pytest
import torch
from poseface.models.embedding import EmbeddingNet
from poseface.models.losses import build_loss, reconstruction_terms
from poseface.models.reconstruction import ReconstructionNet
from pydantic import ValidationError
from pytorch_metric_learning import distances, losses

from poseface.errors import InputError
from poseface.models.identity import ClassLoss
from poseface.models.identity_losses import NAMES
from poseface.models.settings import LossSettings
from poseface.training.worker import Worker
from posetune.study.code import code_hash
from support.needs import ROOT

SCALE, MARGIN = 7.0, 0.35


def value_of(name, features, person, centres=None, **settings):
    loss = build_loss(LossSettings(loss=name, **settings))
    values = loss.scores(features, centres) if isinstance(loss, ClassLoss) else features
    return loss.checked(values, person)


def with_centres(loss, centres):
    del loss.W
    loss.W = centres.T
    loss.cast_types = lambda dtype, device: None
    return loss


def expected_of(name, features, person, centres):
    match name:
        case "softmax":
            loss = losses.NormalizedSoftmaxLoss(*centres.shape, 1 / SCALE)
        case "arcface":
            loss = losses.ArcFaceLoss(*centres.shape, margin=math.degrees(MARGIN), scale=SCALE)
        case "cosface":
            loss = losses.CosFaceLoss(*centres.shape, margin=MARGIN, scale=SCALE)
        case "npair":
            dot = distances.DotProductSimilarity(normalize_embeddings=False)
            scaled = torch.nn.functional.normalize(features) * SCALE**0.5
            return losses.NPairsLoss(distance=dot)(scaled, person)
        case "triplet":
            return losses.TripletMarginLoss(MARGIN)(features, person % 3)
    return with_centres(loss, centres)(features, person)


@pytest.mark.parametrize("name", NAMES)
def test_values_and_gradients_are_those_of_pytorch_metric_learning(name):
    torch.manual_seed(0)
    leaf = features = torch.randn(16, 3, requires_grad=True)
    centres = torch.randn(8, 3)
    person = torch.randperm(8).repeat_interleave(2)
    if name == "softmax":  # The library's own scales both to unit length.
        features, centres = map(torch.nn.functional.normalize, (features, centres))
    expected = expected_of(name, features, person, centres)
    person = person % 3 if name == "triplet" else person
    found = value_of(name, features, person, centres, loss_scale=SCALE, loss_margin=MARGIN)
    torch.testing.assert_close(found, expected)
    gradients = (torch.autograd.grad(each, leaf, retain_graph=True) for each in (found, expected))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_npair_does_not_take_a_persons_other_pair_for_a_stranger():
    torch.manual_seed(0)
    features, people = torch.randn(8, 3), [0, 1, 0, 2]
    expected = 0
    for k, own in enumerate(people):
        scores = (10 * torch.cosine_similarity(features[2 * k], features[1::2])).exp()
        strangers = sum(score for score, who in zip(scores, people, strict=True) if who != own)
        expected += math.log(1 + strangers / scores[k]) / 4
    found = value_of("npair", features, torch.tensor(people).repeat_interleave(2))
    assert found.item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("person", [[0, 0, 1, 1], [0, 0, 0, 0]])
@pytest.mark.parametrize("signs", [[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1]])
@pytest.mark.parametrize("name", NAMES)
def test_gradients_are_finite_at_cosines_of_one_and_minus_one(name, signs, person):
    features = (torch.tensor(signs)[:, None] * torch.eye(3)[0]).requires_grad_()
    loss = value_of(name, features, torch.tensor(person), torch.eye(3)[[0, 0]])
    loss.backward()
    assert loss.isfinite()
    assert features.grad.isfinite().all()


@pytest.mark.parametrize("name", NAMES)
def test_stacked_folds_have_the_loss_of_each_alone(name):
    torch.manual_seed(0)
    loss = build_loss(LossSettings(loss=name))
    folds = [EmbeddingNet(torch.nn.Identity(), 8, people) for people in (3, 5)]
    stacked = ReconstructionNet([fold.state_dict() for fold in folds], loss, decodes=False)
    (reference, peer), person = torch.randn(2, 2, 6, 512), torch.randint(3, (2, 6))
    made = stacked(reference, peer, torch.arange(6).expand(2, -1))
    terms = reconstruction_terms(made, person, stacked.people, loss, Worker().gather)
    terms["identity"].sum().backward()
    for f, net in enumerate(folds):
        rich, people = reference[f], person[f]
        if not isinstance(loss, ClassLoss):
            rich = torch.stack([peer[f], rich], 1).flatten(0, 1)
            people = people.repeat_interleave(2)
        alone = value_of(name, net.identity(rich), people, net.classifier.weight)
        alone.backward()
        torch.testing.assert_close(terms["identity"][f], alone)
        torch.testing.assert_close(stacked.identity.weight.grad[f].T, net.identity.weight.grad)


@pytest.mark.parametrize("name", NAMES)
def test_editing_a_loss_changes_the_hash_of_the_code_that_uses_it(tmp_path, name):
    for root in ("before", "after"):
        shutil.copytree(ROOT / "trainables/poseface/models", tmp_path / root / "poseface/models")
    with (tmp_path / f"after/poseface/models/identity_losses/{name}.py").open("a") as file:
        file.write("Loss.scale = 3\n")
    assert len({code_hash("poseface.models.losses", root) for root in tmp_path.iterdir()}) == 2


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("small_net", "must be a subclass of ClassLoss or PairLoss"),
        ("Unfinished", "defines __call__"),
        ("Unreduced", r"must give one number.* shape \[2, 1\]"),
        ("Detached", "gave a constant"),
    ],
)
def test_a_users_wrong_loss_is_explained(name, message):
    features = torch.eye(2, requires_grad=True)
    with pytest.raises(InputError, match=message):
        value_of(f"support.own_code:{name}", features, torch.arange(2), torch.eye(2))


@pytest.mark.parametrize("name", ["arcfase", "same"])
def test_an_unknown_loss_lists_the_known_ones(name):
    with pytest.raises(ValidationError, match=r"arcface, .* or module:name"):
        LossSettings(loss=name)
