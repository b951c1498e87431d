"""What a pose study's file may say. A study is one if it has a `poses` section."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from poseface.data.pose_text import Written, checked
from poseface.evaluation.pose_sets.layouts import Sampling, Table
from poseface.evaluation.pose_sets.settings import PoseSettings
from poseface.methods.papers import Ung2025
from poseface.settings import MOST_TRIALS, Settings
from posetune.study.schema import CommonSettings, Distance

SAME = "same"


class StudyPoses(Distance, PoseSettings):
    bins_deg: tuple[float, ...] = Field(
        (-90, -70, -45, -15, 15, 45, 70, 90), min_length=2, max_length=73
    )
    """The edges of the yaw bins of tables. The default is the paper's."""

    def for_counting(self) -> PoseSettings:
        return PoseSettings(**self.model_dump(include=set(PoseSettings.model_fields)))


def _same_or_poses(written: Any) -> str:
    return SAME if written == SAME else checked(written)


class SetSearchSettings(Settings):
    trials: int = Field(0, ge=0, le=MOST_TRIALS)
    """Training sets to try. With none, the search is left out."""
    random_trials: int = Field(6, ge=1, le=MOST_TRIALS)
    """Complete trials, the starting sets among them, needed before TPE takes over from chance."""
    max_poses: int = Field(6, ge=1, le=127)
    """The most poses in a set, besides the first trial's, which has them all."""
    mirror: bool | Literal["search"] = "search"
    """Whether mirror images stand in for the opposite side."""
    gallery: Annotated[str, BeforeValidator(_same_or_poses, json_schema_input_type=Written)] = SAME
    """The gallery that scores a set: the same poses and mirrors, or one fixed set."""
    reconstruct: bool = False
    """Follow fine-tuning with the reconstruction stage. Searching a setting of it implies this."""


class PoseStudySettings(Ung2025, CommonSettings):
    SEARCHABLE: ClassVar = ("recogniser", "finetuning", "reconstruction")

    poses: StudyPoses = StudyPoses()
    """Which gallery sets are compared, and how the best is chosen."""
    sampling: Sampling = Sampling()
    """How the cells of `tables` draw their photos."""
    tables: tuple[Table, ...] = ()
    """A list of tables of experiments. A cell obeys its table, its row and its column together."""
    search: SetSearchSettings = SetSearchSettings()
    """The search for the poses to train on."""

    @model_validator(mode="after")
    def _can_train(self) -> Self:
        if self.recogniser.frozen and self.finetuning.layers == "all":
            raise ValueError("An ONNX recogniser trains whole only with recogniser.trainable: true")
        return self

    @property
    def trains(self) -> bool:
        """If not, nobody needs to be held out of the gallery."""
        return self.search.trials > 0 or any(table.trains for table in self.tables)
