"""What to ask about gallery poses. This module loads nothing heavy."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from poseface.data.pose_text import PoseText, checked
from poseface.settings import Settings

_HIGHEST_COST = 100


class PoseSettings(Settings):
    gallery: PoseText = "all"
    """The candidate gallery poses: those that could be photographed, such as `yaw -45..45 pitch
    0`."""
    probes: PoseText = "all"
    """The probe poses: those at which people must be recognised."""
    by: Literal["pose", "yaw"] = "pose"
    """What counts as one pose. With `pose`, it is one yaw and one pitch. With `yaw`, it is one yaw,
    with its photos at every pitch."""
    step_deg: float = Field(15, ge=1, le=90)
    """Continuous yaw and pitch labels are rounded to multiples of this many degrees."""
    objective: Literal["mean", "worst"] = "mean"
    """What a gallery is scored by. `mean` is rank-1 over all probes. `worst` is rank-1 at the worst
    probe yaw, which Ung et al. call uniform recognition."""
    tolerance: float = Field(0.02, gt=0, lt=1)
    """The largest acceptable loss of rank-1, compared with a gallery that has every pose."""
    max_size: Annotated[int, Field(ge=1, le=127)] | Literal["all"] = "all"
    """The largest number of poses in a gallery set."""
    require: PoseText = "none"
    """The poses that every gallery set must include."""
    forbid: PoseText = "none"
    """The poses that no gallery set may include."""
    costs: tuple[str, ...] = ()
    """The cost of photographing each pose, as entries of the form `POSES=COST`, such as `yaw -90,
    90=3`. Costs run from 0.1 to 100 in steps of 0.1. Unlisted poses cost 1, and later entries
    override earlier ones."""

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
