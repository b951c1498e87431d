"""What a study file may say."""

import re
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, field_validator

from poseface.data.audit.leaks import AuditSettings
from poseface.data.splits import SplitSettings
from poseface.evaluation.protocol_settings import ProtocolSettings
from poseface.methods.papers import Adapting, Paper, Peng2017
from poseface.settings import SEEDS, Settings
from poseface.synthesis.settings import MostViews, SynthesisSettings
from poseface.synthesis.views import RenderSettings
from posetune.study.resources import Resources
from posetune.study.search.settings import SearchSettings

RENDERED = "rendered"
SHARE_OF_VIEWS = 0.5


def _one_or_many(*keys: str) -> Any:
    """Lets a file give these lists' only item by itself."""
    validator = field_validator(*keys, mode="before", json_schema_input_type=str | list[str])
    return validator(lambda written: [written] if isinstance(written, str) else written)


class ReportSettings(Settings):
    margin: float = Field(0.02, gt=0, lt=1)
    """The equivalence margin. Two models are called equivalent if the confidence interval of their
    difference in rank-1 lies within plus or minus this value."""


class StudySynthesis(SynthesisSettings):
    share: float = Field(0, ge=0, le=1)
    """The fraction of each first-stage batch that is synthetic views. The default becomes 0.5 if
    the study has a `synthesis` section, and 0 turns synthesis off."""

    max_views: MostViews = 200_000
    """The limit on the total number of synthetic views. If rendering every photo at every angle
    would exceed it, each photo gets a random subset of the angles, and at least one."""

    @field_validator("regressor")
    @classmethod
    def _may_be_none(cls, folder: str | None) -> str | None:
        return None if folder == "none" else folder

    def for_rendering(self) -> SynthesisSettings:
        return SynthesisSettings(**self.model_dump(exclude={"share"}))


class Distance(Settings):
    probe_px: Annotated[int, Field(ge=1, le=1024)] | Literal["full"] = "full"
    """Downsample every probe to this many pixels a side and enlarge it again, to simulate a distant
    camera. `full` keeps the full resolution."""

    @property
    def distant_px(self) -> int | None:
        return None if self.probe_px == "full" else self.probe_px


class StudyProtocol(Distance, ProtocolSettings):
    light: str = "all"
    """Test only on faces with this lighting label, such as `neutral` for MultiPIE. `all` keeps
    every face."""
    keep_sharp: bool = True
    """If probes are downsampled, do not export a model that is worse than the starting model by
    more than `report.margin` on the validation people's full-resolution probes."""
    tables: tuple[str, ...] = ()
    """Further face tables that are used only for testing. Each is tested on its official test
    people, or on everyone if it marks none."""

    def for_measuring(self) -> ProtocolSettings:
        return ProtocolSettings(
            **self.model_dump(exclude={"probe_px", "light", "keep_sharp", "tables"})
        )

    _listed = _one_or_many("tables", "metrics")


class CommonSettings(Paper):
    SEARCHABLE: ClassVar[tuple[str, ...]]
    """The sections whose settings may be distributions."""

    name: str
    """The name of the study's folder and of its MLflow experiment. The default is the study file's
    name."""
    data: tuple[str, ...] = Field(min_length=1)
    """A face table, or a list of face tables of which the last is the target. Validation and test
    people come from the target, and the other tables are used only for training. `rendered` uses
    built-in synthetic heads instead."""
    seed: int = Field(0, ge=0, lt=SEEDS)
    """The random seed of the split, the training and the search."""
    rendered: RenderSettings = RenderSettings()
    """The procedural 3D heads that `data: rendered` uses, which have exact pose and landmark
    labels. Shape, skin and hair vary by person, and lighting and expression by photo. Results on
    them say nothing about real people, and are marked as synthetic wherever they appear."""
    split: SplitSettings = SplitSettings()
    """How people are divided into training, validation and test sets."""
    audit: AuditSettings = AuditSettings()
    """What to do about leaks: people or photos that appear on both sides of a split."""
    resources: Resources = Resources()
    """The computing resources that the study uses. You may change these settings between runs of
    the same study."""
    report: ReportSettings = ReportSettings()
    """How results are judged. You may change these settings between runs of the same study."""

    @field_validator("name")
    @classmethod
    def _is_a_folder_name(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w.-]{0,99}", name):
            raise ValueError("must be up to 100 letters, digits, dots, dashes and underscores")
        return name

    _listed = _one_or_many("data")


class FrontalSettings(CommonSettings):
    """Of a study whose gallery is frontal."""

    synthesis: StudySynthesis = StudySynthesis()
    """Synthesis renders the training people's frontal photos at non-frontal poses, as in §3.1 of
    Peng et al."""
    search: SearchSettings = SearchSettings()
    """The hyperparameter search, which covers every setting that is written as a distribution."""
    protocol: StudyProtocol = StudyProtocol()
    """The evaluation protocol for the test people."""


class StudySettings(Peng2017, FrontalSettings):
    SEARCHABLE: ClassVar = ("synthesis", "embedding", "reconstruction")


class AdaptStudySettings(Adapting, FrontalSettings):
    SEARCHABLE: ClassVar = ("synthesis", "embedding", "adaptation", "reconstruction")
