"""The stages as §5.4's variants use them: other losses, L2, one source, and fine-tuning."""

import pytest
import torch
from torch.nn.modules.module import register_module_forward_hook

from poseface.errors import InputError
from poseface.location import Location
from poseface.methods.embedding import EmbeddingSettings
from poseface.methods.reconstruction import ReconstructionSettings
from poseface.models.identity_losses import NAMES
from poseface.models.settings import LossSettings
from poseface.models.weights import read_weights
from support.makers import noise_table
from support.stages import PEOPLE, SMALL_NET, embed, first_stage, second_stage, tiny, tiny_head

STILL = SMALL_NET | {"epochs": 5, "mirror": False, "shift": 0}
OWN_LOSSES = ("Contrastive", "Smoothed", "LearntBias", "LearntScale")


def reconstruct(trunk, **settings):
    return second_stage(trunk.fold.first_stage / "refit", trunk, tiny_head(**settings)).history


@pytest.fixture(scope="module")
def trunk(heads, tmp_path_factory):
    out = Location.of(tmp_path_factory.mktemp("trunk"))
    return first_stage(out, heads, *tiny(**SMALL_NET, loss="npair", loss_scale=5))


@pytest.mark.parametrize("loss", [*NAMES, *(f"support.own_code:{name}" for name in OWN_LOSSES)])
def test_every_loss_is_learnt_in_both_stages(heads, folder, loss):
    first = first_stage(folder, heads, *tiny(**STILL, loss=loss))
    for history in (first.history, reconstruct(first, epochs=5)):
        assert history[-1]["loss"]["identity"] < 0.95 * history[1]["loss"]["identity"]


def test_same_is_the_trunks_loss_with_its_scale(trunk):
    same = reconstruct(trunk)
    assert same == reconstruct(trunk, loss="npair", loss_scale=5)
    assert same != reconstruct(trunk, loss="npair")
    changed = ReconstructionSettings(loss_margin=0.1).after(EmbeddingSettings(loss_scale=5))
    assert changed.identity_loss() == LossSettings(loss_scale=5, loss_margin=0.1)


def test_a_pair_loss_leaves_a_classifier_for_softmax_to_follow(heads, folder):
    trunk = first_stage(folder, heads, *tiny(**STILL, loss="npair"))
    history = trunk.history
    assert history[-1]["loss"]["classifier"] < 0.9 * history[1]["loss"]["classifier"]
    first = reconstruct(trunk, loss="softmax")[1]["loss"]["identity"]
    assert first < history[1]["loss"]["classifier"]


def test_l2_alone_draws_pairs_together_and_never_runs_the_decoder(trunk):
    ran = set()
    with register_module_forward_hook(lambda module, *_: ran.add(type(module))):
        history = reconstruct(trunk, gamma_self=0, gamma_cross=0, gamma_pair=1, gamma_identity=0)
    assert ran
    assert torch.nn.ReLU not in ran
    assert history[1]["loss"].keys() == {"total", "identity", "pair"}
    assert history[2]["loss"]["total"] == history[2]["loss"]["pair"] < history[1]["loss"]["pair"]


def test_a_pair_loss_refuses_one_pair_a_step(trunk):
    with pytest.raises(InputError, match="batch_size of 2"):
        reconstruct(trunk, batch_size=1)


def test_one_source_is_fine_tuned_on_another_under_a_new_classifier(heads, folder):
    embed(folder / "source", noise_table(folder / "other"), people=None, lambda_pose=0)
    still = {"people": PEOPLE[:5], "learning_rate": 1e-12, "freeze_batch_norm": True, "epochs": 1}
    embed(folder / "tuned", heads, start=folder / "source", **still)
    embed(folder / "fresh", heads, **still)
    source, tuned, fresh = (read_weights(folder / name) for name in ("source", "tuned", "fresh"))
    torch.testing.assert_close(tuned, source | {"classifier.weight": fresh["classifier.weight"]})
    assert not torch.allclose(tuned["backbone.0.weight"], fresh["backbone.0.weight"])


def test_fine_tuning_another_backbone_is_refused(heads, trunk, folder):
    with pytest.raises(RuntimeError, match="Missing key"):
        embed(folder, heads, start=trunk.fold.first_stage)
