"""What the `search` section of a study file may say."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, field_validator, model_validator

from poseface.evaluation import objectives
from poseface.evaluation.lineup import RANK1
from poseface.plugins import one_of
from poseface.settings import MOST_TRIALS, Arguments, Settings
from poseface.training.settings import Epochs

NONE = "none"
COSTS = {"latency": "Latency (ms)", "parameters": "Parameters", "epochs": "Epochs trained"}
"""The second objectives, which are minimised, each with its title."""
_SAMPLERS = ("tpe", "gp", "random", "grid")
_TRIALS_WITH_MINUTES = 1000


def _pruner(name: bool | str) -> bool | str:
    if isinstance(name, bool):
        return name
    try:
        return one_of(name, ("median", "halving"))
    except ValueError:
        raise ValueError("must be true, false, median, halving or module:name") from None


class SearchSettings(Settings):
    trials: int = Field(32, ge=1, le=MOST_TRIALS)
    """The largest number of trials, including pruned and failed ones. Raise it and run the study
    again to add trials. A search also ends once it has tried every combination."""
    minutes: Annotated[float, Field(gt=0, le=10**6)] | Literal["none"] = "none"
    """A time limit on the search in minutes, summed over all runs of the study. Training before and
    after the search does not count. With a time limit, `trials` defaults to 1,000."""
    objective: Annotated[str, AfterValidator(objectives.checked)] = RANK1
    """The validation metric to maximise: `rank1`, `worst_yaw` (rank-1 in the worst yaw bin),
    `tar@far=RATE`, `pair_accuracy`, or your own metric as `module:name`. Trials are pruned, chosen
    and reported by it."""
    second_objective: Literal["auto", "none", "latency", "parameters", "epochs"] = "auto"
    """A cost to minimise as a second objective, which gives a Pareto front. `auto` is `epochs` if
    the second stage's `patience` or `epochs` is searched, and otherwise `none`."""
    tolerance: float = Field(0, ge=0)
    """With a second objective, the winner is the cheapest trial whose score is within this distance
    of the best score."""
    sampler: Annotated[str, AfterValidator(lambda name: one_of(name, _SAMPLERS))] = "tpe"
    """The Optuna sampler: `tpe`, `gp`, `random`, `grid`, or a sampler class as `module:name`."""
    sampler_args: Arguments = Field(default_factory=dict)
    """Keyword arguments for the sampler's constructor."""
    random_trials: int = Field(10, ge=1, le=MOST_TRIALS)
    """The number of start-up trials, which the `tpe` and `gp` samplers draw at random before they
    model the results."""
    start: tuple[dict[str, Any], ...] = Field((), max_length=1000)
    """A list of trials to run first, each a mapping from searched settings to values. The first one
    is the study's starting settings. A setting that is left out takes its default, or the nearest
    value in its range."""
    start_from: str = NONE
    """The name of an earlier study in the same storage. Its best trials warm-start this search, in
    place of the random start-up trials."""
    prune: Annotated[bool | str, Field(union_mode="left_to_right"), AfterValidator(_pruner)] = True
    """The Optuna pruner: `median`, `halving` (successive halving), a pruner class as `module:name`,
    or `false` for none. `true` is `halving` if each trial trains its own first stage, and otherwise
    `median`. With `true`, a search that trades accuracy for speed is not pruned."""
    prune_args: Arguments = Field(default_factory=dict)
    """Keyword arguments for the pruner's constructor, such as `reduction_factor`."""
    prune_after_trials: int = Field(5, ge=1, le=MOST_TRIALS)
    """The number of trials that must complete before the `median` pruner prunes any."""
    prune_after_epochs: Epochs = 3
    """The number of epochs that every trial gets before it can be pruned. A whole network also gets
    at least a third of its epochs."""

    @model_validator(mode="before")
    @classmethod
    def _as_written(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            return written
        if written.get("minutes", NONE) != NONE:
            written = {"trials": _TRIALS_WITH_MINUTES} | written
        if isinstance(both := written.get("objective"), list) and len(both) == 2:
            written = written | dict(zip(("objective", "second_objective"), both, strict=True))
        return written

    @field_validator(
        "start", mode="before", json_schema_input_type=dict[str, Any] | list[dict[str, Any]]
    )
    @classmethod
    def _may_be_one_point(cls, written: Any) -> Any:
        return [written] if isinstance(written, dict) else written
