"""What a study asks of the machines. None of it is part of a stage's key or a study's identity."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from poseface.settings import Settings

Gigabytes = Annotated[float, Field(gt=0)] | Literal["auto"]


class Workers(Settings):
    workers: int = Field(1, ge=1, le=4096)
    """Data-parallel processes for one training."""
    cpus: Annotated[int, Field(ge=1, le=4096)] | Literal["auto"] = "auto"
    """Cores a worker. `auto` shares them out among the trainings that can run at once."""
    gpus: Annotated[float, Field(ge=0, le=1)] | Literal["auto"] = "auto"
    """GPUs a worker, or a fraction of one. If there are any, `auto` is 1, or for a lone worker on
    cached features as little as 0.25, if its memory allows."""

    @model_validator(mode="after")
    def _whole_gpus_in_a_group(self) -> Self:
        if self.workers > 1 and self.gpus not in (0, 1, "auto"):
            raise ValueError("cannot share a GPU among the workers of one training: gpus must be 1")
        return self


class Resources(Settings):
    embedding: Workers = Workers()
    """For a training of a whole network."""
    reconstruction: Workers = Workers()
    """For a trial on cached features: a second stage, or a pose study's last layer."""
    concurrency: Annotated[int, Field(ge=1, le=4096)] | Literal["auto"] = "auto"
    """The most trainings or trials at once. With 1, a search on a CPU repeats exactly."""
    memory_gb: Gigabytes = "auto"
    """A node's memory, which limits how much runs at once. `auto` asks the machine or Ray."""
    gpu_memory_gb: Gigabytes = "auto"
    """A GPU's memory, which limits how many trials share it. `auto` goes by the kind of GPU."""
    disk_gb: Gigabytes = "auto"
    """A node's free disk. On a cluster, `auto` knows it only from `POSETUNE_AUTOSCALE`."""
