"""What a study file may say."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar

from pydantic import Field, field_validator

from poseface.data.audit.leaks import AuditSettings
from poseface.data.splits import SplitSettings
from poseface.evaluation.protocol_settings import ProtocolSettings
from poseface.settings import MOST_EPOCHS, MOST_TRIALS, SEEDS, Settings
from poseface.synthesis.settings import SynthesisSettings
from poseface.synthesis.views import RenderSettings
from poseface.training.settings import EmbeddingSettings, ReconstructionSettings
from posetune.study.resources import Resources
from posetune.study.space import Distribution, Params

RENDERED = "rendered"


def _one_or_many(*keys: str) -> Any:
    """Lets a file give these lists' only item by itself."""
    validator = field_validator(*keys, mode="before", json_schema_input_type=str | list[str])
    return validator(lambda written: [written] if isinstance(written, str) else written)


class SearchSettings(Settings):
    trials: int = Field(32, ge=1, le=MOST_TRIALS)
    """The budget, which pruned and failed trials count towards. Raise it to add trials."""
    random_trials: int = Field(10, ge=1, le=MOST_TRIALS)
    """Trials drawn at random before Optuna's TPE sampler takes over."""
    prune: bool = True
    """Stop a trial whose best score so far is below the complete trials' median at that epoch."""
    prune_after_trials: int = Field(5, ge=1, le=MOST_TRIALS)
    """Complete trials needed before any is pruned."""
    prune_after_epochs: int = Field(3, ge=1, le=MOST_EPOCHS)
    """Epochs that every trial gets before it can be pruned."""


class ReportSettings(Settings):
    margin: float = Field(0.02, gt=0, lt=1)
    """Two models are equivalent if the interval of their difference in rank-1 lies within this."""


class StudySynthesis(SynthesisSettings):
    share: float = Field(0, ge=0, le=1)
    """Of each batch of the embedding stage. It is 0.5 once the section is written, and 0 turns
    synthesis off."""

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
    tables: tuple[str, ...] = ()
    """Face tables that are only tested: their official test people, or else everyone."""

    def for_measuring(self) -> ProtocolSettings:
        return ProtocolSettings(**self.model_dump(exclude={"probe_px", "light", "tables"}))

    _listed = _one_or_many("tables", "metrics")


class CommonSettings(Settings):
    SEARCHABLE: ClassVar[tuple[str, ...]]
    """The sections whose settings may be distributions."""
    BACKBONE: ClassVar[str]
    """The section that names it."""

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


class StudySettings(CommonSettings):
    SEARCHABLE: ClassVar = ("synthesis", "embedding", "reconstruction")
    BACKBONE: ClassVar = "embedding"

    synthesis: StudySynthesis = StudySynthesis()
    """Turned views of the training people's frontal photos: §3.1 of Peng et al."""
    embedding: EmbeddingSettings = EmbeddingSettings()
    """The first stage, which trains the whole network: Peng et al.'s equation 2."""
    reconstruction: ReconstructionSettings = ReconstructionSettings()
    """The second stage, which trains the heads on the frozen trunk: Peng et al.'s equation 3."""
    search: SearchSettings = SearchSettings()
    """How the settings that are distributions are searched."""
    protocol: StudyProtocol = StudyProtocol()
    """How the test people are measured."""


S = TypeVar("S", bound=CommonSettings)


@dataclass(frozen=True)
class BaseStudy(Generic[S]):
    """A checked study. In `settings`, a searched key holds its distribution's last value."""

    settings: S
    space: dict[str, Distribution]
    arguments: tuple[str, ...] = field(default=(), kw_only=True, compare=False)
    """The file and the overrides that it was read from."""

    def at(self, params: Params) -> S:
        """The settings of the trial with these params."""
        values = self.settings.model_dump()
        for key in self.space.keys() & params.keys():
            section, name = key.split(".")
            values[section][name] = params[key]
        return self.settings.model_validate(values)

    def possible(self, key: str) -> tuple[Any, ...]:
        """A stage setting's one value, its choices, or the ends of its range."""
        section, name = key.split(".")
        fixed = getattr(getattr(self.settings, section), name)
        return self.space[key].values if key in self.space else (fixed,)

    def written_space(self) -> dict[str, Any]:
        return {key: {each.kind: list(each.values)} for key, each in self.space.items()}

    def flat(self) -> dict[str, Any]:
        """Every setting by dotted key, with distributions as they are written."""
        return _flatten(self.settings.model_dump()) | {k: str(d) for k, d in self.space.items()}


@dataclass(frozen=True)
class Study(BaseStudy[StudySettings]):
    """Of Peng et al.'s method."""

    @property
    def trials(self) -> int:
        """The budget. With nothing to search, every trial would be the same."""
        return self.settings.search.trials if self.space else 1

    @property
    def synthesises(self) -> bool:
        return bool(max(self.possible("synthesis.share")))

    @property
    def searches_embedding(self) -> bool:
        return any(key.startswith(("synthesis.", "embedding.")) for key in self.space)


def named(studies: Iterable[BaseStudy[Any]], *keys: str) -> list[Any]:
    """Each value that these settings may take, once, in those of the studies that have them."""
    own = ((s, key) for s in studies for key in keys if hasattr(s.settings, key.split(".")[0]))
    return list(dict.fromkeys(value for study, key in own for value in study.possible(key)))


def _flatten(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in values.items():
        key = prefix + name
        flat |= _flatten(value, f"{key}.") if isinstance(value, dict) else {key: value}
    return flat
