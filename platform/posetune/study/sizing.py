"""The memory and the disk that a study's processes need, in GB. Each is good to a factor of 2.

Memory is what is private to a process. Mapped files are left out, since the system shares them
between processes and pages them out when it must.
"""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

from poseface.data.face import CROP_PX
from poseface.data.roles import is_peer, is_reference
from poseface.data.selection import is_among
from poseface.data.splits import Split
from poseface.location import Location
from poseface.models.settings import BackboneSettings
from poseface.synthesis.settings import may_be_frontal
from posetune.study.data import Data
from posetune.study.pipeline import Pipeline
from posetune.study.resources import Resources
from posetune.study.schema import StudySynthesis

_GB = 1e9
_PROCESS, _CUDA_ON_THE_HOST, _CUDA_ON_THE_GPU = 0.5, 1.5, 0.7
_DRIVER_AND_RAY, _RAY_FOR_A_RUN = 1.4, 0.6
_LABEL_BYTES, _DRIVERS_BYTES_A_FACE, _GEOMETRY_BYTES = 400, 3000, 3 * 572
_PAIR_BYTES = 50
_BLOCKS = 0.4
"""Of a block of pairs, and a block of cosines."""
_FEATURES, _EMBEDDING = 512, 256
_BYTES_A_VIEW = 25_000


@dataclass(frozen=True)
class Network:
    """For one image of 112 px."""

    gflop: float
    """Of a forward pass."""
    weights_mb: float
    activations_mb: float
    """In mixed precision, with their gradients."""

    @classmethod
    def of(cls, settings: BackboneSettings) -> Self:
        if settings.is_file:
            megabytes = (Location.of(settings.backbone).size() or 0) / 1e6
            return cls(0.075 * megabytes, megabytes, 30 + 0.1 * megabytes)
        gflop, weights, activations = _NETWORKS.get(settings.backbone.partition(".")[0], _ANY_OTHER)
        width = settings.width if settings.backbone == "casia" else 1
        area = (settings.input_px / CROP_PX) ** 2
        return cls(gflop * width**2 * area, weights * width**2, activations * width * area)


_ANY_OTHER = (2.2, 95, 16)
_NETWORKS = {
    "casia": (1.9, 7, 16),
    "iresnet18": (5.2, 96, 22),
    "iresnet34": (8.9, 136, 32),
    "iresnet50": (12.6, 175, 42),
    "iresnet100": (24.2, 261, 75),
    "timm/resnet18": (1.0, 45, 4),
    "timm/resnet34": (1.9, 85, 6),
    "timm/resnet50": _ANY_OTHER,
}


@dataclass(frozen=True)
class Sizes:
    """Of a study's data. All but `people` and `folds` count photos."""

    faces: int
    people: int
    """Who train."""
    frontal: int
    """That train, and may be turned into synthetic views."""
    paired: int
    """That train, and are frontal or turned."""
    validation: int
    """Over all folds."""
    test: int
    folds: int
    table_gb: float

    @classmethod
    def of(cls, data: Data, split: Split) -> Self:
        target = data.labels
        tables = [*data.others, target]
        trains = [
            *(np.ones(len(own), bool) for own in data.others),
            is_among(target, split.development),
        ]
        both = list(zip(tables, trains, strict=True))
        stored = sum(
            sum(table.folder.sizes().values())
            for table in data.stored
            if table and not table.folder.is_file()
        )
        return cls(
            faces=sum(map(len, tables)),
            people=sum(source.people for source in data.sources) - len(split.test),
            frontal=sum(int((may_be_frontal(t, StudySynthesis()) & own).sum()) for t, own in both),
            paired=sum(int(((is_reference(t) | is_peer(t)) & own).sum()) for t, own in both),
            validation=int(is_among(target, [p for fold in split.folds for p in fold]).sum()),
            test=int(is_among(target, split.test).sum()),
            folds=len(split.folds),
            table_gb=stored / _GB,
        )


@dataclass(frozen=True)
class Need:
    """Of one worker."""

    host: float
    device: float
    """On its GPU, or else on the host too."""
    scratch: float = 0
    """On the node's disk."""

    def memory(self, on_a_gpu: bool) -> float:
        return self.host + (_CUDA_ON_THE_HOST if on_a_gpu else self.device)

    @property
    def gpu_memory(self) -> float:
        return _CUDA_ON_THE_GPU + self.device


@dataclass(frozen=True)
class Needs:
    embedding: Need
    reconstruction: Need
    driver: float
    tables: float
    """What a node fetches of the user's tables."""
    stages: float
    """Views, features and weights, which a node makes or fetches."""
    RUN = _RAY_FOR_A_RUN

    @classmethod
    def of(cls, sizes: Sizes, pipelines: Sequence[Pipeline], resources: Resources) -> Self:
        """The most that any of these pipelines needs."""
        first = (_first_stage(sizes, own, resources.embedding.workers) for own in pipelines)
        second = (_second_stage(sizes, own) for own in pipelines)
        return cls(
            _most(first),
            _most(second),
            driver=_DRIVER_AND_RAY + sizes.faces * _DRIVERS_BYTES_A_FACE / _GB,
            tables=sizes.table_gb,
            stages=max(_stages(sizes, own) for own in pipelines),
        )


def _most(needs: Iterable[Need]) -> Need:
    return Need(*np.max([*map(astuple, needs)], axis=0).tolist())


def views_of(sizes: Sizes, pipeline: Pipeline) -> int:
    synthesis = pipeline.synthesis
    return sizes.frontal * synthesis.views_a_photo(sizes.frontal) if synthesis.share else 0


def _first_stage(sizes: Sizes, pipeline: Pipeline, workers: int) -> Need:
    faces, network = (
        sizes.faces - sizes.test + views_of(sizes, pipeline),
        Network.of(pipeline.backbone),
    )
    batch = pipeline.first.batch_size / workers
    # A weight has a gradient and Adam's two moments. A logit has its softmax and their gradients.
    classifier = sizes.people * (5 * 4 * _EMBEDDING + 4 * 4 * batch)
    trained = 0 if pipeline.is_cached else 4 * network.weights_mb + batch * network.activations_mb
    pixels = 0 if pipeline.is_cached else 3 * pipeline.backbone.input_px**2 * faces / workers
    return Need(
        host=_PROCESS + faces * (_LABEL_BYTES + _GEOMETRY_BYTES / workers) / _GB,
        device=(classifier + 1e6 * (trained + network.weights_mb)) / _GB,
        scratch=pixels / _GB,
    )


def _second_stage(sizes: Sizes, pipeline: Pipeline) -> Need:
    pairs = (sizes.paired + views_of(sizes, pipeline)) * sizes.folds * bool(pipeline.second)
    gallery = sizes.validation / max(sizes.folds, 1) * 4 * _EMBEDDING
    blocks = _BLOCKS * min(1, sizes.validation / 50_000 + 0.2)
    return Need(_PROCESS + pairs * _PAIR_BYTES / _GB, blocks + gallery / _GB)


def _stages(sizes: Sizes, pipeline: Pipeline) -> float:
    made, models = views_of(sizes, pipeline), sizes.folds + 1
    views = 3 if pipeline.scoring.probe_px else 2
    training = (sizes.paired + made) * models - sizes.validation
    pairs = training * views * 2 * _FEATURES * bool(pipeline.second)
    # The untrained backbone and the trained one each embed the validation and the test people.
    scored = 2 * (sizes.validation * (views - 1) + sizes.test * views) * 4 * _FEATURES
    cached = (sizes.faces + made) * views * 4 * _FEATURES * pipeline.is_cached
    weights = 1e6 * Network.of(pipeline.backbone).weights_mb + 2 * 4 * _EMBEDDING * sizes.people
    return (made * _BYTES_A_VIEW + pairs + scored + cached + (models + 1) * weights) / _GB
