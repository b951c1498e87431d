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
    """Two models are equivalent if the interval of their difference in rank-1 lies within this."""


class StudySynthesis(SynthesisSettings):
    share: float = Field(0, ge=0, le=1)
    """Of each batch of the embedding stage. It is 0.5 once the section is written, and 0 turns
    synthesis off."""

    max_views: MostViews = 200_000
    """If all angles of all photos would be more views than this, each photo gets a random few of
    the angles, and at least one."""

    @field_validator("regressor")
    @classmethod
    def _may_be_none(cls, folder: str | None) -> str | None:
        return None if folder == "none" else folder

    def for_rendering(self) -> SynthesisSettings:
        return SynthesisSettings(**self.model_dump(exclude={"share"}))


class Distance(Settings):
    probe_px: Annotated[int, Field(ge=1, le=1024)] | Literal["full"] = "full"
    """Every probe keeps only the detail of a crop with this side, as from a distant camera."""

    @property
    def distant_px(self) -> int | None:
        return None if self.probe_px == "full" else self.probe_px


class StudyProtocol(Distance, ProtocolSettings):
    light: str = "all"
    """The test people's faces under any other light are left out. MultiPIE's is `neutral`."""
    keep_sharp: bool = True
    """With downsampled probes, a model is not exported if, on the validation people's sharp probes,
    it is worse than the pretrained one by more than `report.margin`."""
    tables: tuple[str, ...] = ()
    """Face tables that are only tested: their official test people, or else everyone."""

    def for_measuring(self) -> ProtocolSettings:
        return ProtocolSettings(
            **self.model_dump(exclude={"probe_px", "light", "keep_sharp", "tables"})
        )

    _listed = _one_or_many("tables", "metrics")


class CommonSettings(Paper):
    SEARCHABLE: ClassVar[tuple[str, ...]]
    """The sections whose settings may be distributions."""

    name: str
    """Names the study's folder and its MLflow experiment. The default is the file's name."""
    data: tuple[str, ...] = Field(min_length=1)
    """A face table, or a list of them with the target last. Validation and test people come from
    the target, and the others only train. `rendered` is the synthetic heads."""
    seed: int = Field(0, ge=0, lt=SEEDS)
    """Seeds the split, the training and the search."""
    rendered: RenderSettings = RenderSettings()
    """The procedural 3D heads of `data: rendered`, with exact pose and landmarks. Shape, skin and
    hair vary by person, and light and expression by photo. Their results say nothing about real
    people, and are marked as synthetic wherever they appear."""
    split: SplitSettings = SplitSettings()
    """Who trains, who validates and who is tested."""
    audit: AuditSettings = AuditSettings()
    """What to do about people and photos that are on both sides of a split."""
    resources: Resources = Resources()
    """What the study asks of the machines. It may change between runs."""
    report: ReportSettings = ReportSettings()
    """How results are judged. It may change between runs."""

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
    """Turned views of the training people's frontal photos: §3.1 of Peng et al."""
    search: SearchSettings = SearchSettings()
    """How the settings that are distributions are searched."""
    protocol: StudyProtocol = StudyProtocol()
    """How the test people are measured."""


class StudySettings(Peng2017, FrontalSettings):
    SEARCHABLE: ClassVar = ("synthesis", "embedding", "reconstruction")


class AdaptStudySettings(Adapting, FrontalSettings):
    SEARCHABLE: ClassVar = ("synthesis", "embedding", "adaptation", "reconstruction")
