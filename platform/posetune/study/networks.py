"""Loads the networks, losses and models that a study names, to refuse a bad one before training."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

from poseface.evaluation.user_metrics import load_metrics
from poseface.models.settings import BUILT_IN, BackboneSettings, LossSettings
from poseface.plugins import is_plugin
from poseface.synthesis.settings import PROCEDURAL
from posetune.study.schema import BaseStudy, Study, named


def check_networks(studies: Iterable[BaseStudy[Any]], timm: bool) -> None:
    """Each once, however many studies name it.

    `timm` includes its models, which take seconds to load. It also fetches their weights, once for
    all the workers of this machine.
    """
    studies = list(studies)
    for settings in dict.fromkeys(each for study in studies for each in _backbones(study)):
        published = settings.backbone.startswith("timm/")
        if timm if published else not (settings.frozen or settings.backbone in BUILT_IN):
            from poseface.models.backbones import build_backbone, feature_count

            feature_count(build_backbone(settings, seed=0), settings)
    for name in filter(is_plugin, named(studies, "embedding.loss", "reconstruction.loss")):
        from poseface.models.losses import build_loss

        build_loss(LossSettings(loss=name))
    peng = [study for study in studies if isinstance(study, Study)]
    for protocol in {study.settings.protocol for study in peng}:
        load_metrics(protocol)
    for name in named([study for study in peng if study.synthesises], "synthesis.shape_model"):
        if name != PROCEDURAL:
            from poseface.synthesis.model_files import load_model

            load_model(name)


def _backbones(study: BaseStudy[Any]) -> Iterator[BackboneSettings]:
    keys, section = ("backbone", "pretrained", "image_size"), study.settings.BACKBONE
    for values in product(*(study.possible(f"{section}.{key}") for key in keys)):
        yield BackboneSettings(**dict(zip(keys, values, strict=True)))
