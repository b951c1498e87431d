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
    """The edges of the yaw bins in `tables`, in degrees. The default is that of Ung et al."""

    def for_counting(self) -> PoseSettings:
        return PoseSettings(**self.model_dump(include=set(PoseSettings.model_fields)))


def _same_or_poses(written: Any) -> str:
    return SAME if written == SAME else checked(written)


class SetSearchSettings(Settings):
    trials: int = Field(0, ge=0, le=MOST_TRIALS)
    """The number of trials, each of which fine-tunes on one set of poses. With 0, there is no
    search."""
    random_trials: int = Field(6, ge=1, le=MOST_TRIALS)
    """The number of trials that must complete, including the starting sets, before the TPE sampler
    takes over from random sampling."""
    max_poses: int = Field(6, ge=1, le=127)
    """The largest number of poses in a training set. The first trial is an exception: it trains on
    every pose."""
    mirror: bool | Literal["search"] = "search"
    """Whether mirror images of non-frontal photos stand in for the opposite yaw. With `search`,
    each trial chooses."""
    gallery: Annotated[str, BeforeValidator(_same_or_poses, json_schema_input_type=Written)] = SAME
    """The gallery with which each training set is scored: `same` for the poses and mirror images
    that it trained on, or one fixed pose set."""
    reconstruct: bool = False
    """Whether the reconstruction stage follows fine-tuning. Searching any `reconstruction` setting
    turns it on."""


class PoseStudySettings(Ung2025, CommonSettings):
    SEARCHABLE: ClassVar = ("recogniser", "finetuning", "reconstruction")

    poses: StudyPoses = StudyPoses()
    """Which sets of gallery poses are compared, and how the best one is chosen."""
    sampling: Sampling = Sampling()
    """How photos are sampled for each cell of `tables`."""
    tables: tuple[Table, ...] = ()
    """A list of result tables, in which each cell is one experiment. A cell uses the intersection
    of the pose filters of its table, its row and its column."""
    search: SetSearchSettings = SetSearchSettings()
    """The search for the best set of poses to fine-tune on."""

    @model_validator(mode="after")
    def _can_train(self) -> Self:
        if self.recogniser.frozen and self.finetuning.layers == "all":
            raise ValueError(
                "Fine-tuning all layers of an ONNX recogniser needs recogniser.trainable: true"
            )
        return self

    @property
    def trains(self) -> bool:
        """If not, nobody needs to be held out of the gallery."""
        return self.search.trials > 0 or any(table.trains for table in self.tables)
