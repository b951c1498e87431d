"""The base of every group of settings."""

from pydantic import BaseModel, ConfigDict
from pydantic_core import ErrorDetails

MOST_EPOCHS = 10_000
MOST_TRIALS = 100_000
LARGEST_BATCH = 65_536
SEEDS = 2**32


class Settings(BaseModel):
    """Checked when made and never changed. An unknown key is an error."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        # Else a default of 0 and a written 0.0 would name different stages.
        validate_default=True,
    )


def broken_rule(problem: ErrorDetails) -> str:
    """Pydantic's message, as the words that follow a setting's name."""
    rule = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return rule.partition(", unable")[0]
