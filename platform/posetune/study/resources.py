"""What a study asks of the machines. None of it is part of a stage's key or a study's identity."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from poseface.settings import Settings

Gigabytes = Annotated[float, Field(gt=0)] | Literal["auto"]


class Workers(Settings):
    workers: int = Field(1, ge=1, le=4096)
    """The number of data-parallel worker processes in one training run."""
    cpus: Annotated[int, Field(ge=1, le=4096)] | Literal["auto"] = "auto"
    """The number of CPU cores for each worker. `auto` divides the cores among the training runs
    that can run at once."""
    gpus: Annotated[float, Field(ge=0, le=1)] | Literal["auto"] = "auto"
    """The number of GPUs for each worker, which may be a fraction. Where there are GPUs, `auto` is
    1, or as little as 0.25 for a single-worker trial on cached features, if GPU memory allows."""

    @model_validator(mode="after")
    def _whole_gpus_in_a_group(self) -> Self:
        if self.workers > 1 and self.gpus not in (0, 1, "auto"):
            raise ValueError("cannot share a GPU among the workers of one training: gpus must be 1")
        return self


class Resources(Settings):
    embedding: Workers = Workers()
    """The resources for each first-stage training run, for feature extraction, and for each trial
    that trains its own first stage."""
    reconstruction: Workers = Workers()
    """The resources for each search trial of the second stage alone, or of a pose study's last
    layer. A run that does both stages uses these only if they have more `workers` than
    `resources.embedding`."""
    concurrency: Annotated[int, Field(ge=1, le=4096)] | Literal["auto"] = "auto"
    """The largest number of training runs or trials that run at once. With 1, a search on a CPU is
    exactly reproducible."""
    memory_gb: Gigabytes = "auto"
    """The memory of one node in GB, which limits how much runs at once. `auto` asks the machine or
    Ray."""
    gpu_memory_gb: Gigabytes = "auto"
    """The memory of one GPU in GB, which limits how many trials share it. `auto` infers it from the
    GPU's model."""
    disk_gb: Gigabytes = "auto"
    """The free disk space of one node in GB. On a cluster, `auto` can read it only from
    `POSETUNE_AUTOSCALE`."""
