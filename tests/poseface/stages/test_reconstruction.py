import copy
import gc

import numpy as np
import pytest
import torch
from poseface.models.reconstruction import ReconstructionNet
from poseface.stages.reconstruction import Folds, ReconstructionTraining, cross_validate, refit
from poseface.stages.trunk import load_embedding_net
from torch import nn

from poseface.data.selection import Selection
from poseface.location import Location
from poseface.models.backbones import to_input
from poseface.stages.artefacts import read_weights
from poseface.training.loop import fit
from poseface.training.pairs import Pairs, without_repeats
from poseface.training.settings import EmbeddingSettings, ReconstructionSettings
from poseface.training.stopping import best_epoch, has_converged
from poseface.training.worker import Worker
from support.makers import history, labels
from support.stages import PEOPLE, TINY, cache, embed

VALIDATION = [PEOPLE[:4], PEOPLE[4:9]]
SETTINGS = ReconstructionSettings(
    gamma_identity=0.7,
    gamma_self=0.01,
    gamma_cross=0.03,
    epochs=3,
    batch_size=16,
    precision="float32",
)


@pytest.fixture(scope="module")
def stored(heads, tmp_path_factory):
    root = Location.of(tmp_path_factory.mktemp("folds"))
    embeddings = [root / "0", root / "1", root / "all"]
    for out, people in zip(embeddings, [*VALIDATION, ()], strict=True):
        embed(out, heads, validation=people)
    return embeddings, [cache(out / "features", heads, out) for out in embeddings]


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
                e1r, e2r = net.trunk(images[references]), net.trunk(images[peers])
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
    embeddings, features = (folders[:2] for folders in stored)
    folds = Folds.load(embeddings, features, VALIDATION, "shared", torch.device("cpu"))
    training = ReconstructionTraining(folds, SETTINGS, 0, Worker())
    start = copy.deepcopy(training.net)
    fit(training, Worker(), 0, SETTINGS)
    assert torch.equal(training.net.classifier, start.classifier)

    pixels = torch.from_numpy(Selection([heads]).pixels((24, 24)))
    for fold, embedding in enumerate(embeddings):
        before, after = start.weights_of(fold), training.net.weights_of(fold)
        decoder = nn.Sequential(nn.Linear(384, 512), nn.ReLU(), nn.Linear(512, 512))
        decoder.load_state_dict({name: before[f"decoder.{name}"] for name in decoder.state_dict()})
        net = load_embedding_net(embedding, EmbeddingSettings(**TINY))
        expected = plain_training(net, decoder, pixels, folds.pairs[fold])
        assert after.keys() == expected.keys()
        for name, weight in expected.items():
            assert (after[name] - weight).norm() < 1e-3 * (weight - before[name]).norm()


def trained(stored, worker=None, **changes):
    embeddings, features = (folders[:2] for folders in stored)
    folds = Folds.load(embeddings, features, VALIDATION, "shared", torch.device("cpu"))
    settings, worker = SETTINGS.model_copy(update=changes), worker or Worker()
    training = ReconstructionTraining(folds, settings, 0, worker)
    start = training.net.identity.weight.detach().clone()
    return fit(training, worker, 0, settings), training.net.identity.weight.detach() - start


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
        return sum(type(each) is ReconstructionNet for each in gc.get_objects())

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
    embeddings, features = (folders[:2] for folders in stored)
    shared = {"validation": VALIDATION, "captures": "shared", "settings": SETTINGS, "seed": 0}
    first, again, cut = (
        cross_validate(
            Worker(), embeddings=embeddings, features=features, **shared, give_up=give_up
        )
        for give_up in (lambda h: False, lambda h: False, lambda h: len(h) > 1)
    )
    assert first == again
    assert cut == first[:2]


def test_the_refit_trains_for_exactly_its_epochs_whatever_the_patience(stored, folder):
    embedding, features = (folders[2] for folders in stored)
    settings = SETTINGS.model_copy(update={"patience": 1, "epochs": 4})
    epochs = refit(
        folder, Worker(), embedding=embedding, features=features, settings=settings, seed=0
    )
    assert [epoch["epoch"] for epoch in epochs] == [0, 1, 2, 3, 4]
    moved = read_weights(folder)["identity.weight"] - read_weights(embedding)["identity.weight"]
    assert 0 < moved.abs().max() < 0.01


def test_pairs_are_a_frontal_reference_and_a_turned_peer_of_one_training_person():
    rows = [("b", 5), ("b", -6), ("b", 0), ("a", 90), ("a", None), ("c", -2), ("c", 45)]
    rows += [("held out", 0), ("held out", 45)]
    pairs = Pairs(labels(rows), training=np.arange(9) < 7)
    references, peers, classes = pairs.draw(np.random.default_rng(0), 10, 10, mirror=True).reshape(
        3, -1
    )
    assert set(zip(references % 9, peers % 9, classes, strict=True)) == {
        (0, 1, 1),
        (2, 1, 1),
        (5, 6, 2),
    }
    assert 25 < (peers >= 9).sum() < 75
    assert pairs.draw(np.random.default_rng(0), 10, 10, mirror=False).max() < 9


def test_a_person_has_one_reference_a_step_and_each_is_computed_once():
    rows = [(person, yaw) for person in "abc" for yaw in (0, 1, 2, 45, 90)]
    pairs = Pairs(labels(rows), training=np.ones(15, bool))
    references, _, classes = pairs.draw(np.random.default_rng(0), 300, 5, mirror=True)
    different, which = without_repeats(references)
    np.testing.assert_array_equal(np.take_along_axis(different, which, 1), references)
    assert (which.max(1) + 1).tolist() == [len(set(step)) for step in classes]
    counts = np.unique(references, return_counts=True)[1]
    assert len(counts) == 18
    assert counts.max() < 2 * counts.min()


def test_patience_counts_from_the_best_trained_epoch():
    epochs = history(0.9, 0.5, 0.7, 0.7, 0.6)
    assert best_epoch(epochs) == 2
    assert [has_converged(epochs[: end + 1], 9, 2) for end in range(5)] == [False] * 4 + [True]
    assert has_converged(epochs[:3], epochs=2, patience=9)
