"""The identity losses against pytorch-metric-learning, and what every registered one must do."""

import math

import pytest
import torch
from pydantic import ValidationError
from pytorch_metric_learning import distances, losses

from poseface.errors import InputError
from poseface.models.identity import ClassLoss, build_loss
from poseface.models.identity_losses import NAMES
from poseface.models.settings import LossSettings

SCALE, MARGIN = 7.0, 0.35


def value_of(name, features, person, centres=None, **settings):
    loss = build_loss(LossSettings(loss=name, **settings), features.shape[1], len(person.unique()))
    values = loss.scores(features, centres) if isinstance(loss, ClassLoss) else features
    return loss.checked(values, person)


def with_centres(loss, centres):
    loss.weight.data = centres
    return loss


def expected_of(name, features, person, centres):
    match name:
        case "softmax":
            loss = losses.NormalizedSoftmaxLoss(*centres.shape, 1 / SCALE)
        case "arcface":
            loss = losses.ArcFaceLoss(*centres.shape, margin=MARGIN, scale=SCALE)
        case "cosface":
            loss = losses.CosFaceLoss(*centres.shape, margin=MARGIN, scale=SCALE)
        case "npair":
            dot = distances.DotProductSimilarity(normalize_embeddings=False)
            scaled = torch.nn.functional.normalize(features) * SCALE**0.5
            return losses.NPairsLoss(distance=dot)(scaled, person)
        case "supcon":
            return losses.SupConLoss(1 / SCALE)(features, person % 3)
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
    person = person % 3 if name in ("supcon", "triplet") else person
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


def test_loss_args_reach_the_constructor_beside_the_sizes_that_it_asks_for():
    settings = LossSettings(loss="support.own_code:LearntBias", loss_args={"start": "0.5"})
    assert build_loss(settings, features=3, people=2).bias.tolist() == [0.5, 0.5]
    with pytest.raises(InputError, match=r"own_code.py, line \d+.*keyword argument 'strat'"):
        build_loss(settings.with_(loss_args={"strat": 1}), features=3, people=2)


def test_a_scale_that_learns_is_each_losss_own_and_starts_at_loss_scale():
    settings = LossSettings(loss="support.own_code:LearntScale")
    given, default = (build_loss(own, 3, 2) for own in (settings.with_(loss_scale=9), settings))
    assert [[each.item() for each in own.parameters()] for own in (given, default)] == [[9], [5]]
    assert given.scale is next(given.parameters())


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("small_net", "must be a subclass of ClassLoss or PairLoss"),
        ("Unfinished", "defines forward or __call__"),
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
