"""Runs a study's own code on a few faces of noise, so that a fault in it is found at once."""

import tempfile
from contextlib import suppress
from typing import Any

import numpy as np

from poseface import plugins
from poseface.data.face import CROP_PX, Face
from poseface.data.splits import Split
from poseface.data.table import FaceTable
from poseface.data.writing import write_table
from poseface.errors import DivergedError
from poseface.evaluation.lineup import Scoring
from poseface.evaluation.protocol_settings import ProtocolSettings
from poseface.evaluation.user_metrics import load_metrics
from poseface.location import Location
from poseface.models.settings import BUILT_IN
from poseface.synthesis.settings import PROCEDURAL
from poseface.training.settings import TrainingSettings
from poseface.training.trainees import Trainees
from posetune.store.studies import StudyStore
from posetune.study.frontal.arm import FrontalArm
from posetune.study.graph import Graph
from posetune.study.idle import in_variant
from posetune.study.pinning import Pins
from posetune.study.pipeline import Pipeline
from posetune.study.plan import Plan
from posetune.study.schema import StudySynthesis
from posetune.study.stage import ByContent
from posetune.study.table_hash import table_hash

_PEOPLE = tuple("abcdefgh")
_VALIDATING = (_PEOPLE[:2], _PEOPLE[2:5])
"""Folds of two sizes, as a study's may be."""
_YAWS_DEG = (0, 45)
_BATCH = 8


def rehearse(plan: Plan, timm: bool = True) -> None:
    """Each piece once, however many variants name it. Loading `timm` takes seconds."""
    seen: set[Any] = set()

    def is_new(*what: Any) -> bool:
        known = what in seen
        seen.add(what)
        return not known

    if protocol := getattr(plan.study.settings, "protocol", None):
        load_metrics(protocol)
    for arm in plan.variants.values():
        if isinstance(arm, FrontalArm) and is_new("search"):
            _try_the_search(arm)
        for pipeline in arm.pipelines():
            backbone, shapes = pipeline.backbone, pipeline.synthesis.shape_model
            with in_variant(arm.variant), plugins.naming_the_users_line():
                is_plain = backbone.frozen or backbone.backbone in BUILT_IN
                if (timm if backbone.is_timm else not is_plain) and is_new(backbone):
                    from poseface.models.backbones import build_backbone, feature_count

                    pinned = arm.graph.pins.applied_to(backbone)
                    own = pinned.value if backbone.is_onnx else backbone
                    feature_count(build_backbone(own, seed=0), own)
                if pipeline.synthesis.share and shapes != PROCEDURAL and is_new(shapes):
                    from poseface.synthesis.model_files import load_model

                    load_model(shapes)
                small = _shrunk(pipeline)
                if (users := _users_part(small)) and is_new(backbone, users):
                    _run(small, arm.graph.pins)


def _try_the_search(arm: FrontalArm) -> None:
    """Optuna takes a second to load, so it is spared where it has only its defaults."""
    search, pruning = arm.study.settings.search, arm.pruning
    with plugins.naming_the_users_line():
        if plugins.is_plugin(search.objective):
            load_metrics(ProtocolSettings(metrics=(search.objective,)))
        if search.sampler_args or plugins.is_plugin(search.sampler):
            from posetune.study.search.sampling import build_sampler

            build_sampler(search, 0)
        if pruning and (pruning.prune_args or plugins.is_plugin(str(pruning.prune))):
            from posetune.study.search.pruning import build_pruner

            build_pruner(pruning)


def _users_part(pipeline: Pipeline) -> str:
    """The user's code that it names, and all that is passed to code unchecked."""
    methods = [each for each in (pipeline.backbone, pipeline.first, pipeline.second) if each]
    code = [name for each in methods for name in each.named_code() if plugins.is_users(name)]
    given = [value for each in methods for key, value in each if key.endswith(("_args", "terms"))]
    return repr([code, given]) if code or any(given) else ""


def _shrunk(pipeline: Pipeline) -> Pipeline:
    def brief(settings: TrainingSettings) -> Any:
        return settings.with_(epochs=1, batch_size=_BATCH, compile=False)

    backbone, second = pipeline.backbone, pipeline.second
    return Pipeline(
        backbone.with_(pretrained=False) if backbone.is_timm else backbone,
        brief(pipeline.first),
        second and brief(second),
        Trainees(),
        Scoring(captures="shared"),
        StudySynthesis(),
        refit_epochs=1,
    )


def _run(pipeline: Pipeline, pins: Pins) -> None:
    from poseface.training.worker import Worker
    from posetune.execution.work import compute_stages, cross_validate

    random = np.random.default_rng(0)
    faces = (
        Face(name, random.integers(256, size=(CROP_PX, CROP_PX, 3), dtype=np.uint8), yaw_deg, 0)
        for name in _PEOPLE
        for yaw_deg in _YAWS_DEG
    )
    with tempfile.TemporaryDirectory(prefix="posetune-") as scratch:
        write_table(faces, folder := Location.of(scratch) / "faces")
        table = ByContent(folder, table_hash(FaceTable(folder)))
        graph = Graph([table], Split((), _PEOPLE, _VALIDATING), 0, pins, ((),), "shared")
        records, trial = StudyStore(Location.of(scratch), "rehearsal"), graph.trial(pipeline)
        exported = [
            pipeline.backbone.builder,
            *([pipeline.second.head_class] if pipeline.second else []),
        ]
        # Noise may well diverge where faces would not.
        with records.opened({}), suppress(DivergedError):
            compute_stages(trial.inputs, records, Worker())
            cross_validate(trial, records, Worker())
            if any(map(plugins.is_users, exported)):
                compute_stages([graph.export(pipeline, pipeline.models[-1])], records, Worker())
