import copy
import gc

import numpy as np
import pytest
import torch
from torch import nn

from poseface.data.selection import Selection
from poseface.errors import PrunedError
from poseface.location import Location
from poseface.methods.reconstruction import ReconstructionSettings
from poseface.methods.reconstruction.head import Reconstruction
from poseface.models.backbones import to_input
from poseface.models.weights import read_weights
from poseface.stages.folds import Folds
from poseface.stages.pair_batches import PairBatches
from poseface.stages.second_stage import HeadTraining
from poseface.stages.trial import cross_validate
from poseface.training.loop import fit
from poseface.training.worker import Worker
from support.stages import PEOPLE, SCORING, first_stage, second_stage, tiny

VALIDATION = [PEOPLE[:4], PEOPLE[4:9]]
SETTINGS = ReconstructionSettings(
    loss="softmax",
    gamma_identity=0.7,
    gamma_self=0.01,
    gamma_cross=0.03,
    epochs=3,
    fewest_steps=1,
    batch_size=16,
    precision="float32",
)


@pytest.fixture(scope="module")
def stored(heads, tmp_path_factory):
    root = Location.of(tmp_path_factory.mktemp("folds"))
    held_out = enumerate([*VALIDATION, ()])
    return [first_stage(root / str(n), heads, *tiny(), validation=own) for n, own in held_out]


def folds_of(stored):
    return Folds.load([own.fold for own in stored[:2]], SCORING, torch.device("cpu"))


def plain_training(net, decoder, pixels, pairs):
    """One fold as the paper describes it: each pair's photos go through the frozen trunk."""
    layers = nn.ModuleDict(
        {"identity": net.identity, "non_identity": net.non_identity, "decoder": decoder}
    )
    optimiser = torch.optim.Adam(layers.parameters(), SETTINGS.learning_rate)
    images = to_input(torch.cat([pixels, pixels.flip(2)]))
    for epoch in (1, 2, 3):
        drawn = torch.tensor(pairs.draw(np.random.default_rng([0, epoch]), 3, 16, mirror=True))
        for references, peers, people in drawn.unbind(1):
            with torch.no_grad():
                e1r, e2r = (net(images[rows]).bfloat16().float() for rows in (references, peers))
            e1i, e2i, e1n = net.identity(e1r), net.identity(e2r), net.non_identity(e1r)
            loss = (
                0.7 * nn.functional.cross_entropy(net.classifier(e1i), people)
                + 0.01 * (decoder(torch.cat([e1i, e1n], 1)) - e1r).square().sum() / 16
                + 0.03 * (decoder(torch.cat([e2i, e1n], 1)) - e1r).square().sum() / 16
            )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
    return layers.state_dict()


def test_cached_and_batched_training_equals_the_plain_way(heads, stored):
    folds = folds_of(stored)
    training = HeadTraining(folds, SETTINGS, 0, Worker())
    start = copy.deepcopy(training.net)
    fit(training, Worker(), 0, SETTINGS)

    for fold, first in enumerate(stored[:2]):
        before, after = start.weights_of(fold), training.net.weights_of(fold)
        decoder = nn.Sequential(nn.Linear(384, 512), nn.ReLU(), nn.Linear(512, 512))
        decoder.load_state_dict({name: before[f"decoder.{name}"] for name in decoder.state_dict()})
        net = first.trunk[0].load().eval()
        trainees = Selection([heads], set(PEOPLE) - set(VALIDATION[fold]))
        pixels = torch.from_numpy(trainees.pixels((24, 24)))
        expected = plain_training(net, decoder, pixels, folds.training[fold].pairs)
        assert after.keys() == expected.keys()
        for name, weight in expected.items():
            assert (after[name] - weight).norm() < 1e-3 * (weight - before[name]).norm()


def trained(stored, worker=None, **changes):
    folds = folds_of(stored)
    settings, worker = SETTINGS.model_copy(update=changes), worker or Worker()
    training = HeadTraining(folds, settings, 0, worker)
    weight = training.net.groups[0].head.identity.weight.detach()
    start = weight.clone()
    return fit(training, worker, 0, settings), weight - start


@pytest.mark.parametrize(
    ("changes", "tolerance"), [({"precision": "bfloat16"}, 0.1), ({"compile": True}, 1e-3)]
)
def test_quicker_arithmetic_follows_plain_float32(stored, changes, tolerance):
    with torch.compiler.set_stance(force_backend="aot_eager"):  # It traces, but needs no compiler.
        (plain, expected), (quick, moved) = trained(stored), trained(stored, **changes)
    assert quick[0] == plain[0]
    assert quick[-1]["loss"] == pytest.approx(plain[-1]["loss"], rel=tolerance / 10)
    assert (moved - expected).norm() < tolerance * expected.norm()


def test_a_trial_in_bfloat16_resumes_bit_for_bit_and_in_another_precision(stored, folder):
    worker = Worker(checkpoint=folder / "checkpoint", checkpoint_every_s=0)
    trained(stored, worker, precision="bfloat16", epochs=1)
    resumed, whole = (trained(stored, each, precision="bfloat16") for each in (worker, None))
    assert resumed[0] == whole[0]
    assert torch.equal(resumed[1], whole[1])
    assert trained(stored, worker, epochs=4)[0][:4] == whole[0]


def test_a_finished_trial_frees_its_weights_without_the_garbage_collector(stored):
    def nets():
        return sum(type(each) is Reconstruction for each in gc.get_objects())

    trained(stored, precision="bfloat16", epochs=1)  # Loading torch's optimisers leaves cycles.
    gc.collect()
    before = nets()
    gc.disable()
    try:
        trained(stored, precision="bfloat16", epochs=1)
        assert nets() == before
    finally:
        gc.enable()


def test_a_warm_worker_gives_each_trial_a_fresh_start(stored):
    folds = [own.fold for own in stored[:2]]
    shared = {"scoring": SCORING, "settings": SETTINGS, "seed": 0}
    first, again = (cross_validate(Worker(), folds=folds, **shared) for _ in range(2))
    assert first == again
    with pytest.raises(PrunedError) as pruned:
        cross_validate(Worker(is_pruned=lambda history: True), folds=folds, **shared)
    assert pruned.value.history == first[:2]


def test_features_that_stay_in_their_files_train_as_those_that_are_held(stored, monkeypatch):
    expected = trained(stored)
    monkeypatch.setattr("poseface.stages.mapped._MOST_BYTES_HELD", 0)
    monkeypatch.setattr("poseface.stages.mapped._ROWS_AT_ONCE", 5)
    monkeypatch.setattr("poseface.evaluation.matching._PROBES_AT_ONCE", 3)
    history, moved = trained(stored)
    assert torch.equal(moved, expected[1])
    for found, plain in zip(history, expected[0], strict=True):
        assert found["score"]["panels"] == plain["score"]["panels"]


def test_a_sampled_classifier_has_each_pairs_own_person(stored, monkeypatch):
    monkeypatch.setattr("poseface.stages.pair_batches._PAIRS_A_BLOCK", 4)
    folds, settings = folds_of(stored), SETTINGS.with_(batch_size=4, sampled_people=9)
    for batch in PairBatches(folds, settings, 0, Worker(), torch.float32).epoch(1):
        *_, person, place, _, _, classifier = batch.inputs
        assert classifier.shape == (2, 256, 9)
        for fold, own in enumerate(folds.training):
            expected = own.handover["classifier.weight"][person[fold]]
            assert torch.equal(classifier[fold].T[place[fold]], expected)


def test_the_refit_trains_for_exactly_its_epochs_whatever_the_patience(stored, folder):
    epochs = second_stage(folder, stored[2], SETTINGS.with_(patience=1, epochs=4)).history
    embedding = stored[2].fold.first_stage
    assert [epoch["epoch"] for epoch in epochs] == [0, 1, 2, 3, 4]
    moved = read_weights(folder)["identity.weight"] - read_weights(embedding)["identity.weight"]
    assert 0 < moved.abs().max() < 0.01


def test_folds_that_are_not_stacked_train_as_those_that_are(stored, monkeypatch):
    def losses():
        training = HeadTraining(folds_of(stored), SETTINGS, 0, Worker())
        return training.net.is_stacked, fit(training, Worker(), 0, SETTINGS)[-1]["loss"]

    is_stacked, expected = losses()
    assert is_stacked
    monkeypatch.setattr(Reconstruction, "stackable", False)
    assert losses() == (False, pytest.approx(expected, rel=1e-4))
