"""What the `ablation` section of a study file may say."""

from dataclasses import dataclass
from itertools import product
from typing import Any, Self

from pydantic import Field, model_validator

from poseface.methods.settings import NONE
from poseface.settings import Settings
from posetune.study.space import show
from posetune.study.study import Study

Overrides = dict[str, Any]
"""By dotted key, or nested as in the file."""

FULL = "full"
_MOST_VARIANTS = 64


class AblationSettings(Settings):
    """An ablation compares from 2 to 64 variants of the study. Define them with exactly one of
    `variants`, `leave_out` and `factors`. A variant is a set of overrides, each of which is a
    dotted key or a section, and may be a distribution. `reconstruction: none` and `synthesis: none`
    leave a stage out.
    """

    variants: dict[str, Overrides] = Field(default_factory=dict)
    """A mapping from each variant's name to the settings that it overrides."""
    leave_out: dict[str, Overrides] = Field(default_factory=dict)
    """A leave-one-out ablation. It maps the name of each part to the overrides that remove it, and
    gives the variant `full` and one variant `no PART` for each part."""
    factors: dict[str, list[Any]] = Field(default_factory=dict)
    """A full factorial design. It maps each setting to a list of values, and gives one variant for
    every combination."""
    seeds: int = Field(3, ge=1, le=100)
    """The number of random seeds with which each variant is trained. Raise it and run the study
    again to add more."""
    baseline: str = ""
    """The name of the variant that the others are compared with. The default is the first."""

    @model_validator(mode="before")
    @classmethod
    def _may_change_nothing(cls, written: Any) -> Any:
        if isinstance(written, dict) and isinstance(variants := written.get("variants"), dict):
            return written | {"variants": {name: own or {} for name, own in variants.items()}}
        return written

    @model_validator(mode="after")
    def _has_one_design(self) -> Self:
        if sum(map(bool, (self.variants, self.leave_out, self.factors))) != 1:
            raise ValueError("needs exactly one of variants, leave_out and factors")
        count = len(self.variants) or 1 + len(self.leave_out)
        for values in self.factors.values():
            count *= len(values)
        if not 2 <= count <= _MOST_VARIANTS:
            raise ValueError(f"must have from 2 to {_MOST_VARIANTS} variants, and has {count}")
        return self

    def design(self) -> dict[str, Overrides]:
        if self.leave_out:
            return {FULL: {}} | {f"no {part}": own for part, own in self.leave_out.items()}
        if self.variants:
            return self.variants
        ends = [key.rpartition(".")[2] for key in self.factors]
        names = ends if len(set(ends)) == len(ends) else list(self.factors)
        return {
            ", ".join(f"{n}={show(v)}" for n, v in zip(names, values, strict=True)): dict(
                zip(self.factors, values, strict=True)
            )
            for values in product(*self.factors.values())
        }


@dataclass(frozen=True)
class Ablation(Study[Any]):
    """Its own settings and space are those of the study that the variants change."""

    variants: dict[str, Study[Any]]
    seeds: int
    baseline: str

    def changes(self, variant: str) -> dict[str, Any]:
        """The settings in which it differs from the study as written."""
        base, own = super().flat(), self.variants[variant].flat()
        changes = {key: own.get(key) for key in own | base if base.get(key) != own.get(key)}
        second = self.settings.SECOND.SECTION
        if not all(case.methods()[2].is_left_out for case in self.variants[variant].cases):
            return changes
        kept = {key: value for key, value in changes.items() if not key.startswith(f"{second}.")}
        return kept | ({second: NONE} if kept != changes else {})

    def flat(self) -> dict[str, Any]:
        variants = {
            f"ablation.variant.{number}": f"{name}: "
            + (", ".join(f"{k}={show(v)}" for k, v in self.changes(name).items()) or "as written")
            for number, name in enumerate(self.variants, start=1)
        }
        own = {"ablation.seeds": self.seeds, "ablation.baseline": self.baseline}
        return super().flat() | own | variants
