"""Which edits to code strand a study's stages, and which refuse to continue it."""

import pytest

from poseface.errors import InputError
from poseface.location import Location
from poseface.methods.embedding import EmbeddingSettings
from posetune.store.studies import StudyStore
from posetune.study.definition import changes
from posetune.study.planning import plan_study
from posetune.study.stage import Stage, with_inputs
from support.needs import SECOND_STAGE_SEARCH

SMALL = ["rendered.people=20", "split.folds=1"]
AFTER_REFIT = {"refit", "test", "protocols", "export"}
AFTER_EMBEDDING = {"embedding", "features", "pair-features", *AFTER_REFIT}


def keys(plan):
    graph, pipeline = plan.graph, plan.common.pipelines()[0].refitted(1)
    last = [
        graph.export(pipeline, "reconstruction"),
        graph.test({name: (pipeline, name) for name in pipeline.models}),
        *graph.protocols(pipeline, plan.study.settings.protocol.for_measuring()),
    ]
    return {stage.key for stage in with_inputs([*plan.before_search(), *last])}


@pytest.fixture
def begun(folder):
    """Begins a study. What it gives plans it again: the kinds of stage lost, and any refusal."""

    def begin(*overrides):
        plan, records = (
            plan_study(SECOND_STAGE_SEARCH, [*SMALL, *overrides]),
            StudyStore(folder, "demo"),
        )
        with records.opened(plan.definition()):
            before = keys(plan)

        def again():
            plan = plan_study(SECOND_STAGE_SEARCH, [*SMALL, *overrides])
            lost = {key.rpartition("-")[0] for key in before - keys(plan)}
            try:
                records.refuse_changes(plan.definition())
            except InputError as error:
                return lost, str(error).splitlines()[1].strip()
            return lost, None

        return again

    return begin


@pytest.mark.parametrize(
    ("file", "old", "new", "lost"),
    [
        ("methods/reconstruction/head.py", "g1 - r1", "g1 - 2 * r1", AFTER_REFIT),
        ("training/pairs.py", "mirror * len", "len", AFTER_REFIT),
        ("training/loop.py", "rate * factors[-1]", "rate", AFTER_EMBEDDING),
        ("methods/embedding/network.py", "pose.mean()", "pose.sum()", AFTER_EMBEDDING),
        ("models/identity_losses/cosface.py", "own - self", "own + self", AFTER_EMBEDDING),
        ("models/casia.py", "ReLU", "GELU", {"backbone-features", "baseline", *AFTER_EMBEDDING}),
    ],
)
def test_an_edit_strands_what_it_can_affect_and_is_named(own, begun, file, old, new, lost):
    again = begun("embedding.loss=cosface", "reconstruction.method=reconstruction")
    own.edit(f"poseface/{file}", old, new)
    assert again() == (lost, f"training code: changed in poseface/{file}")


def test_an_edit_to_the_statistics_refuses_nothing(own, begun):
    again = begun()
    own.edit("poseface/evaluation/statistics.py", "0.025", "0.05")
    assert again() == ({"protocols"}, None)


def test_what_cannot_change_a_score_strands_nothing(own, begun):
    again = begun()
    own.edit("poseface/training/loop.py", "was not finite in", "blew up in")
    own.edit("poseface/training/loop.py", "\ndef fit(", "\ndef unused(): return 1\ndef fit(")
    own.edit("poseface/data/table.py", "has no rows.", "is empty.")
    own.edit("poseface/methods/embedding/network.py", "Figure 3", "The third figure")
    own.edit("poseface/methods/settings.py", "    shift:", "    novel: int = 1\n    shift:")
    own.edit("poseface/models/identity_losses/cosface.py", "own - self", "own + self")
    assert again() == (set(), None)


def test_a_new_setting_at_its_default_strands_nothing():
    class Later(EmbeddingSettings):
        novel: int = 1

    def key(settings):
        return Stage("embedding", "", "poseface.errors:suggest", {"settings": settings}).key

    Later.__module__, Later.__name__ = EmbeddingSettings.__module__, EmbeddingSettings.__name__
    assert key(EmbeddingSettings()) == key(Later()) != key(Later(novel=2))
    was = plan_study(SECOND_STAGE_SEARCH, SMALL).definition()
    now = was | {"embedding.novel": 1}
    assert changes(was, now | {"optional": [*was["optional"], "embedding.novel"]}) == {}
    assert changes(was, now) == {"embedding.novel": "was absent, is now 1"}


def test_a_users_helper_counts_wherever_it_is_installed(tree, begun):
    loss = "from lab.maths import half\nclass Loss:\n    def forward(self, x): return half(x)"
    tree.write({"mine.py": loss, "lab/__init__.py": "", "lab/maths.py": "def half(x): x / 2"})
    again = begun("embedding.loss=mine:Loss")
    tree.edit("lab/maths.py", "2", "3")
    assert again() == (AFTER_EMBEDDING, "training code: changed in lab/maths.py")


def test_pretrained_weights_count(begun, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))

    def publish(commit, weights):
        repository = Location.of(tmp_path / "hub/models--timm--resnet18.a1_in1k")
        (repository / "refs/main").write_bytes(commit.encode())
        (repository / f"snapshots/{commit}/model.safetensors").write_bytes(weights)

    publish("a", b"weights")
    again = begun("embedding.backbone=timm/resnet18.a1_in1k")
    publish("b", b"weights")
    assert again() == (set(), None)
    publish("c", b"other weights")
    lost, refusal = again()
    assert lost == {"backbone-features", "baseline", *AFTER_EMBEDDING}
    assert refusal == "training code: changed in the weights of timm/resnet18.a1_in1k"
