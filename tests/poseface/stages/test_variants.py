"""The stages as §5.4's variants use them: other losses, L2, one source, and fine-tuning."""

import pytest
import torch
from poseface.stages.reconstruction import refit
from torch.nn.modules.module import register_module_forward_hook

from poseface.errors import InputError
from poseface.location import Location
from poseface.models.identity_losses import NAMES
from poseface.models.settings import LossSettings
from poseface.stages.artefacts import read_weights
from poseface.training.settings import ReconstructionSettings
from poseface.training.worker import Worker
from support.makers import noise_table
from support.stages import PEOPLE, cache, embed

OWN = {"backbone": "support.own_code:small_net"}


def reconstruct(trunk, out="refit", **settings):
    plain = {"epochs": 2, "batch_size": 16, "precision": "float32", "learning_rate": 1e-3}
    return refit(
        trunk / out,
        Worker(),
        embedding=trunk,
        features=trunk / "features",
        settings=ReconstructionSettings(**plain | settings),
        seed=0,
    )


@pytest.fixture(scope="module")
def trunk(heads, tmp_path_factory):
    out = Location.of(tmp_path_factory.mktemp("trunk"))
    embed(out, heads, **OWN, loss="npair", loss_scale=5)
    cache(out / "features", heads, out, **OWN)
    return out


@pytest.mark.parametrize("loss", [*NAMES, "support.own_code:Contrastive"])
def test_every_loss_is_learnt_in_both_stages(heads, folder, loss):
    embedding = embed(folder, heads, **OWN, loss=loss, epochs=5, mirror=False, shift=0)
    cache(folder / "features", heads, folder, **OWN)
    for history in (embedding, reconstruct(folder, epochs=5)):
        assert history[-1]["loss"]["identity"] < 0.95 * history[1]["loss"]["identity"]


def test_same_is_the_trunks_loss_with_its_scale(trunk):
    same = reconstruct(trunk)
    assert same == reconstruct(trunk, loss="npair", loss_scale=5)
    assert same != reconstruct(trunk, loss="npair")
    changed = ReconstructionSettings(loss_margin=0.1).loss_after(LossSettings(loss_scale=5))
    assert changed == LossSettings(loss_scale=5, loss_margin=0.1)


def test_a_pair_loss_leaves_a_classifier_for_softmax_to_follow(heads, folder):
    history = embed(folder, heads, **OWN, loss="npair", epochs=5, mirror=False, shift=0)
    assert history[-1]["loss"]["classifier"] < 0.9 * history[1]["loss"]["classifier"]
    cache(folder / "features", heads, folder, **OWN)
    first = reconstruct(folder, loss="softmax")[1]["loss"]["identity"]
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
    with pytest.raises(InputError, match="needs the backbone of the stage"):
        embed(folder, heads, start=trunk)
