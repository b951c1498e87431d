"""What a study asks of the machines. None of it is part of a stage's key or a study's identity."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from poseface.settings import Settings


class Workers(Settings):
    workers: int = Field(1, ge=1, le=4096)
    """Data-parallel processes for one training."""
    cpus: Annotated[int, Field(ge=1, le=4096)] | Literal["auto"] = "auto"
    """Cores a worker. `auto` shares them out among the trainings that can run at once."""
    gpus: Annotated[float, Field(ge=0, le=1)] | Literal["auto"] = "auto"
    """GPUs a worker, or a fraction of one. If there are any, `auto` is 1, or 0.25 for a lone
    worker on cached features."""

    @model_validator(mode="after")
    def _whole_gpus_in_a_group(self) -> Self:
        if self.workers > 1 and self.gpus not in (0, 1, "auto"):
            raise ValueError("cannot share a GPU among the workers of one training: gpus must be 1")
        return self


class Resources(Settings):
    embedding: Workers = Workers()
    """For a training of a whole network."""
    reconstruction: Workers = Workers()
    """For a training on cached features: reconstruction, or a last layer."""
    concurrency: Annotated[int, Field(ge=1, le=4096)] | Literal["auto"] = "auto"
    """The most trainings or trials at once. With 1, a search on a CPU repeats exactly."""
