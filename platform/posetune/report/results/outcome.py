"""What one arm came to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from poseface.evaluation.statistics import Probes
from poseface.location import Location
from posetune.report.probes import FILE, Column
from posetune.report.schema import TEST_PEOPLE
from posetune.study.arm import Arm, Winner


@dataclass(frozen=True)
class Outcome:
    arm: Arm[Any]
    winner: Winner
    test: Location
    """The test stage's output."""
    found: dict[str, list[Any]]
    """By the arm's other tests."""
    start: str | None = None
    """Which of the test's models the study would have had without its search."""

    @property
    def column(self) -> Column:
        return (*self.arm.name, self.test, self.winner.last_model)

    def protocols(self, model: str) -> dict[str, Any]:
        """By table."""
        names = [TEST_PEOPLE, *(table.name for table in self.arm.graph.test_tables)]
        tables = zip(names, self.found.get("protocols", ()), strict=False)
        return {name: found[model] for name, found in tables}

    def searched(self, pairs: Sequence[tuple[str, str]]) -> dict[str, Any]:
        """The model, the best trial, and the test of the models in these comparisons."""
        trial, table = self.winner.trial, pq.read_table((self.test / FILE).open())
        assert trial
        people, margin = self.arm.graph.split.test, self.arm.study.settings.report.margin
        probes = Probes(np.asarray(table["identity"]), np.asarray(table["bin_deg"]), len(people))
        models = [name for name in table.column_names if any(name in pair for pair in pairs)]
        is_marked = self.arm.graph.captures == "marked"

        def tested(prefix: str) -> dict[str, Any]:
            hits = {model: np.asarray(table[prefix + model]) > 0 for model in models}
            return {
                "people": people,
                **({"distractors": probes.distractors} if is_marked else {}),
                "models": {model: probes.accuracies(hits[model]) for model in models},
                "differences": [
                    {"model": model, "against": against}
                    | dict(probes.difference(hits[model], hits[against], margin))
                    for model, against in pairs
                ],
            }

        forgetful = {"forgetful": self.winner.forgetful} if self.winner.forgetful else {}
        sharp = {"sharp": tested("sharp ")} if f"sharp {models[0]}" in table.column_names else {}
        return sharp | {
            "model": {"name": self.winner.model, "held_out_rank1": self.winner.held_out}
            | forgetful,
            "best": {
                "number": trial.number,
                "params": trial.params,
                "epoch": trial.best_epoch,
                "score": trial.value,
                "score_is": "optimistic: the best of many trials and epochs, on validation people",
            },
            "test": tested(""),
        }
