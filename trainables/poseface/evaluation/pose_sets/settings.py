"""What to ask about gallery poses. This module loads nothing heavy."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from poseface.data.pose_text import PoseText, checked
from poseface.settings import Settings

_HIGHEST_COST = 100


class PoseSettings(Settings):
    gallery: PoseText = "all"
    """The poses that could be photographed, such as `yaw -45..45 pitch 0`."""
    probes: PoseText = "all"
    """The poses that must be recognised."""
    by: Literal["pose", "yaw"] = "pose"
    """With `yaw`, a yaw is one pose, with its photos at every pitch."""
    step_deg: float = Field(15, ge=1, le=90)
    """Continuous angles are rounded to this."""
    objective: Literal["mean", "worst"] = "mean"
    """Rank-1 over all probes, or at the probes' worst yaw: Ung et al.'s uniform recognition."""
    tolerance: float = Field(0.02, gt=0, lt=1)
    """The rank-1 that may be given up against all poses."""
    max_size: Annotated[int, Field(ge=1, le=127)] | Literal["all"] = "all"
    """The most poses in a set."""
    require: PoseText = "none"
    """Poses that every set has."""
    forbid: PoseText = "none"
    """Poses that no set has."""
    costs: tuple[str, ...] = ()
    """Each is `POSES=COST`, such as `yaw -90, 90=3`, from 0.1 to 100 in tenths. A pose that none
    names costs 1, and a later entry wins."""

    @field_validator(
        "costs", mode="before", json_schema_input_type=str | list[str] | dict[str, float]
    )
    @classmethod
    def _are_costs(cls, written: Any) -> list[str]:
        if isinstance(written, dict):
            written = [f"{poses}={cost}" for poses, cost in written.items()]
        entries = [written] if isinstance(written, str) else list(map(str, written))
        for entry in entries:
            priced(entry)
        return entries


def priced(entry: str) -> tuple[str, int]:
    """An entry's poses, and their cost in tenths."""
    poses, _, cost = entry.rpartition("=")
    try:
        tenths = float(cost) * 10
    except ValueError:
        tenths = 0
    if not (poses and 1 <= tenths <= 10 * _HIGHEST_COST and round(tenths, 6).is_integer()):
        raise ValueError(f"must be POSES=COST, with a cost from 0.1 to {_HIGHEST_COST} in tenths")
    return checked(poses), round(tenths)
