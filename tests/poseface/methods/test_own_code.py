"""A user's losses, terms, augmentation and head, in the stages that take them."""

import inspect
import re

import numpy as np
import pytest
import torch

from poseface.data.selection import Selection, class_numbers
from poseface.errors import InputError, PluginError
from poseface.location import Location
from poseface.methods.finetuning import FineTuningSettings
from poseface.methods.model import HANDOVER
from poseface.models.weights import read_weights, under
from poseface.plugins import naming_the_users_line
from poseface.stages.folds import Folds
from poseface.stages.second_stage import HeadTraining
from poseface.training.loop import fit
from poseface.training.worker import Worker
from support import own_code
from support.stages import (
    PEOPLE,
    SCORING,
    SMALL_NET,
    embed,
    first_stage,
    interrupted,
    second_stage,
    tiny,
    tiny_head,
)

OWN = "support.own_code:"
STAGES = ("embedding", "fine-tuning", "second stage")
YAW = {"yaw": {"loss": f"{OWN}YawError"}}


@pytest.fixture(scope="module")
def first(heads, tmp_path_factory):
    return first_stage(Location.of(tmp_path_factory.mktemp("first")), heads, *tiny(**SMALL_NET))


@pytest.fixture
def train(heads, folder, first):
    def train(stage, worker=None, **settings):
        if stage == "second stage":
            return second_stage(folder, first, tiny_head(**settings), worker)
        backbone, own = tiny(**SMALL_NET | settings)
        if stage == "fine-tuning":
            own = FineTuningSettings(
                **{"epochs": 2, "precision": "float32", "layers": "all"} | settings
            )
        return first_stage(folder, heads, backbone, own, worker)

    return train


@pytest.mark.parametrize(
    "settings", [{"loss": f"{OWN}LearntBias"}, {"loss": f"{OWN}LearntScale"}, {"terms": YAW}]
)
@pytest.mark.parametrize("stage", STAGES)
def test_a_losss_parameters_train_and_resume(train, folder, monkeypatch, stage, settings):
    kind = getattr(own_code, settings.get("loss", f"{OWN}YawError").removeprefix(OWN))
    seen, forward = [], kind.forward

    def spy(self, *inputs):
        seen.append(torch.nn.utils.parameters_to_vector(self.parameters()).tolist())
        return forward(self, *inputs)

    monkeypatch.setattr(kind, "forward", spy)
    whole, values = train(stage, **settings).history, seen.copy()
    assert values[-1] != values[0]
    seen.clear()
    stopping, resuming = interrupted(folder, after=1)
    with pytest.raises(KeyboardInterrupt):
        train(stage, stopping, **settings)
    assert train(stage, resuming, **settings).history == whole
    assert seen == values


def test_each_fold_of_a_second_stage_goes_on_from_its_own_losss_parameters(heads, folder):
    methods = tiny(**SMALL_NET, loss=f"{OWN}LearntBias")
    folds = [
        first_stage(folder / str(count), heads, *methods, validation=PEOPLE[:count]).fold
        for count in (3, 5)
    ]
    settings = tiny_head().after(methods[1])
    training = HeadTraining(Folds.load(folds, SCORING, torch.device("cpu")), settings, 0, Worker())
    for group, fold, people in zip(training.net.groups, folds, (13, 11), strict=True):
        learnt = under("loss.", read_weights(fold.first_stage, HANDOVER))
        assert learnt["bias"].count_nonzero() == people
        torch.testing.assert_close(group.identity_loss.state_dict(), learnt)
    history = fit(training, Worker(), 0, settings)
    assert history[-1]["loss"]["total"] < history[1]["loss"]["total"]


@pytest.mark.parametrize("stage", STAGES)
def test_extra_terms_are_weighted_logged_and_learnt(train, stage):
    def last_loss(weight):
        term = {"loss": f"{OWN}length", "weight": weight, "args": {"power": 1}}
        return train(stage, terms={"length": term}).history[-1]["loss"]

    plain, light, heavy = train(stage).history[-1]["loss"], last_loss(1e-9), last_loss(50)
    assert last_loss(0) == plain
    assert light == pytest.approx(plain | {"length": light["length"]}, rel=1e-3)
    assert heavy["length"] < light["length"]
    weights = {"identity": 1, "pose": 0.1, "landmarks": 0.01, "self": 0.002, "cross": 0.002}
    own = sum(weight * heavy.get(name, 0) for name, weight in weights.items())
    assert heavy["total"] == pytest.approx(own + 50 * heavy["length"], rel=1e-5)


@pytest.mark.parametrize("stage", STAGES)
def test_a_term_sees_float32_embeddings_with_their_people_and_poses(
    train, heads, monkeypatch, stage
):
    seen = []

    def spy(embeddings, person, pose, **arguments):
        assert (embeddings.dtype, len(embeddings), arguments) == (
            torch.float32,
            len(person),
            {"a": 1},
        )
        seen.append(torch.column_stack([person, pose]))
        return embeddings.mean()

    monkeypatch.setattr(own_code, "length", spy)
    train(stage, precision="bfloat16", terms={"spy": {"loss": f"{OWN}length", "args": {"a": "1"}}})
    labels = Selection([heads]).labels
    angles = (labels[f"{angle}_deg"] for angle in ("yaw", "pitch", "roll"))
    faces = np.column_stack([class_numbers(labels), *angles])
    distances = np.abs(torch.cat(seen).numpy()[:, None] - [*faces, *faces * (1, -1, 1, -1)]).max(2)
    assert distances.min(1).max() < 0.01
    assert (distances.argmin(1) >= len(faces)).any() == (stage != "fine-tuning")


@pytest.mark.parametrize("stage", STAGES[:2])
def test_embedding_size_holds_through_both_stages(train, folder, stage):
    model = train(stage, embedding_size=12)
    assert model.embeddings().shape == (2, 96, 12)
    assert second_stage(folder / "refit", model, tiny_head()).embeddings().shape == (2, 96, 12)


@pytest.mark.parametrize(
    ("name", "argument", "neutral"), [("noisy", "deviation", 0), ("Dimmed", "factor", 1)]
)
@pytest.mark.parametrize("stage", STAGES[:2])
def test_an_augmentation_takes_its_arguments_and_the_seed(train, stage, name, argument, neutral):
    def history(value):
        return train(stage, augmentation=OWN + name, augmentation_args={argument: value}).history

    assert history(0.5) == history(0.5) != history(neutral) == train(stage).history


def test_only_training_images_are_augmented(heads, folder, monkeypatch):
    seen = []
    monkeypatch.setattr(own_code, "noisy", lambda images: seen.append(images) or images)
    embed(folder, heads, validation=PEOPLE[:8], epochs=1, augmentation=f"{OWN}noisy")
    images = torch.cat(seen)
    assert images.shape == (8 * 6, 3, 24, 24)
    assert -1 <= images.min() < 0 < images.max() <= 1


@pytest.mark.parametrize(
    ("stage", "settings", "message"),
    [
        (
            "embedding",
            {"augmentation": f"{OWN}cropped"},
            r"line \d+\) must give images of the shape",
        ),
        ("embedding", {"terms": {"pose": {"loss": f"{OWN}length"}}}, "has a term called pose"),
        ("embedding", {"terms": {"yaw": YAW["yaw"] | {"args": {"unit": 1}}}}, "argument 'unit'"),
        (
            "embedding",
            {"terms": {"a": {"loss": f"{OWN}length", "args": {"pwr": 1}}}},
            "argument 'pwr'",
        ),
        (
            "embedding",
            {"augmentation": f"{OWN}noisy", "augmentation_args": {"sd": 1}},
            "argument 'sd'",
        ),
        ("second stage", {"method": f"{OWN}Smoothed"}, "must be a subclass of Head"),
        ("second stage", {"method": f"{OWN}Unnamed"}, "must give a dict of named terms"),
        ("second stage", {"method": f"{OWN}Residual", "method_args": {"a": 1}}, "argument 'a'"),
    ],
)
def test_code_that_does_not_fit_is_explained(train, stage, settings, message):
    with pytest.raises(InputError, match=message), naming_the_users_line():
        train(stage, **settings)


@pytest.mark.parametrize(
    ("stage", "settings"),
    [
        ("embedding", {"backbone": f"{OWN}failing"}),
        ("embedding", {"augmentation": f"{OWN}failing"}),
        ("embedding", {"optimiser": f"{OWN}failing"}),
        ("second stage", {"method": f"{OWN}FailingHead"}),
        *((stage, {"loss": f"{OWN}FailingLoss"}) for stage in STAGES),
        *((stage, {"terms": {"mine": {"loss": f"{OWN}failing"}}}) for stage in STAGES),
    ],
)
def test_an_error_in_a_users_code_names_their_file_and_line(train, stage, settings):
    line = inspect.getsourcelines(own_code.failing)[1] + 1
    place = re.escape(f"{own_code.__file__}, line {line}: RuntimeError: ")
    with pytest.raises(PluginError, match=f"^{place}"), naming_the_users_line():
        train(stage, **settings)
